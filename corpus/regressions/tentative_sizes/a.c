/* Of two tentative definitions, the larger is the object. */
int table[];

int first(void) { return table[0]; }
