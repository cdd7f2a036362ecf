/* Provides: isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit toascii tolower toupper */
#include <ctype.h>

/* An argument is a byte or EOF, and EOF's low byte is in no class, so one byte is enough to test. */
#define WITHIN(character, first, last) ((unsigned char)((character) - (first)) <= (last) - (first))
#define IS_LETTER(character) WITHIN((character) | 0x20, 'a', 'z')
#define IS_ALPHANUMERIC(character) (IS_LETTER(character) || WITHIN(character, '0', '9'))

int isalnum(int character) { return IS_ALPHANUMERIC(character); }
int isalpha(int character) { return IS_LETTER(character); }
int isascii(int character) { return (unsigned)character < 128; }
int isblank(int character) { return character == ' ' || character == '\t'; }
int iscntrl(int character) { return WITHIN(character, 0, 31) || character == 127; }
int isdigit(int character) { return WITHIN(character, '0', '9'); }
int isgraph(int character) { return WITHIN(character, '!', '~'); }
int islower(int character) { return WITHIN(character, 'a', 'z'); }
int isprint(int character) { return WITHIN(character, ' ', '~'); }
int ispunct(int character) { return WITHIN(character, '!', '~') && !IS_ALPHANUMERIC(character); }
int isspace(int character) { return character == ' ' || WITHIN(character, '\t', '\r'); }
int isupper(int character) { return WITHIN(character, 'A', 'Z'); }
int isxdigit(int character) { return WITHIN(character, '0', '9') || WITHIN(character | 0x20, 'a', 'f'); }
int toascii(int character) { return character & 0x7F; }
int tolower(int character) { return WITHIN(character, 'A', 'Z') ? character | 0x20 : character; }
int toupper(int character) { return WITHIN(character, 'a', 'z') ? character & ~0x20 : character; }
