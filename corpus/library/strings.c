/* The str* functions, on empty strings, high bytes and arrays with no terminator. */
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

int main(void)
{
    char text[16], *rest;
    const char bare[3] = { 'a', 'b', 'c' }, *words = "one two";
    CHECK(strlen("") == 0 && strlen(words) == 7 && strnlen(bare, 3) == 3 && strnlen(words, 9) == 7);
    CHECK(strcmp("a", "a") == 0 && strcmp("a", "ab") < 0 && strcmp("\xE9", "z") > 0 && strcoll("b", "a") > 0);
    CHECK(strncmp(bare, "abcd", 3) == 0 && strncmp("ab", "ab", 9) == 0 && strncmp("ab", "ac", 2) < 0);
    CHECK(strcasecmp("MiXed", "mIxED") == 0 && strcasecmp("a", "B") < 0 && strncasecmp(bare, "ABX", 2) == 0);

    CHECK(strcpy(text, "ab") == text && strcat(text, "cd") == text && strncat(text, bare, 3) == text);
    CHECK(strcmp(text, "abcdabc") == 0);
    CHECK(strncpy(text, "x", 4) == text && memcmp(text, "x\0\0\0abc", 8) == 0);
    CHECK(strncpy(text, bare, 3) == text && memcmp(text, "abc\0abc", 8) == 0);
    CHECK(stpcpy(text, "hi") == text + 2 && strxfrm(text, "four", 5) == 4 && strcmp(text, "four") == 0);
    CHECK(strlcpy(text, words, 4) == 7 && strlcat(text, "self", 6) == 7 && strcmp(text, "onese") == 0);

    CHECK(strchr(words, 'o') == words && strrchr(words, 'o') == words + 6 && !strchr(words, 'z'));
    CHECK(strchr(words, 0) == words + 7 && strrchr(words, 0) == words + 7 && !strrchr(words, 'z'));
    CHECK(strstr(words, "two") == words + 4 && strstr(words, "") == words && !strstr(words, "twos"));
    CHECK(strspn(words, "eno") == 3 && strcspn(words, "wt") == 4 && strcspn(words, "") == 7);
    CHECK(strpbrk(words, " e") == words + 2 && !strpbrk(words, "xyz"));

    strcpy(text, ",a,,bc;");
    CHECK(strcmp(strtok(text, ",;"), "a") == 0 && strcmp(strtok(NULL, ",;"), "bc") == 0);
    CHECK(!strtok(NULL, ",;") && !strtok(NULL, ",;"));
    rest = strcpy(text, "a,,b");
    CHECK(strsep(&rest, ",") == text && *strsep(&rest, ",") == 0 && *strsep(&rest, ",") == 'b' && !rest);
    return 0;
}
