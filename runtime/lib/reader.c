/* Provides: __takt_peek __takt_take __takt_take_if __takt_skip_spaces __takt_take_sign */
#include <takt/characters.h>
#include <takt/reader.h>

int __takt_peek(Reader *reader)
{
    if (reader->width == 0)
        return EOF;
    if (reader->stream)
        return ungetc(fgetc(reader->stream), reader->stream);
    unsigned char next = reader->text[reader->taken];
    return next != 0 ? next : EOF;
}

void __takt_take(Reader *reader)
{
    if (reader->stream)
        fgetc(reader->stream);
    reader->taken++;
    reader->width--;
}

_Bool __takt_take_if(Reader *reader, char wanted)
{
    uint8_t next = (uint8_t)__takt_peek(reader);
    if ((wanted >= 'a' ? FOLDED(next) : next) != wanted)
        return 0;
    __takt_take(reader);
    return 1;
}

void __takt_skip_spaces(Reader *reader)
{
    for (uint8_t next; next = (uint8_t)__takt_peek(reader), IS_SPACE(next);)
        __takt_take(reader);
}

_Bool __takt_take_sign(Reader *reader)
{
    return !__takt_take_if(reader, '+') && __takt_take_if(reader, '-');
}
