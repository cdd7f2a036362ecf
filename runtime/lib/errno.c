/* Provides: errno */
int errno;
