/* Provides: __takt_read_float */
#include <errno.h>
#include <takt/characters.h>
#include <takt/decimal.h>
#include <takt/float_bits.h>
#include <takt/reader.h>

/* Exponents saturate here, far outside the range of floats, so that sums of them fit an `int`. */
#define EXPONENT_LIMIT 16000

typedef struct {
    Reader *reader;
    /* `reader->taken` after the last whole float. */
    size_t accepted;
    _Bool has_value;
} Parser;

static int saturated(int exponent)
{
    return exponent > EXPONENT_LIMIT ? EXPONENT_LIMIT : exponent < -EXPONENT_LIMIT ? -EXPONENT_LIMIT : exponent;
}

static _Bool take_word(Parser *parser, const char *word)
{
    for (; *word != 0; word++)
        if (!__takt_take_if(parser->reader, *word))
            return 0;
    parser->accepted = parser->reader->taken;
    return 1;
}

/* Gives `base` or more if the next character is no digit. */
static uint8_t take_digit(Parser *parser, uint8_t base)
{
    uint8_t digit = digit_value((uint8_t)__takt_peek(parser->reader));
    if (digit < base) {
        __takt_take(parser->reader);
        parser->accepted = parser->reader->taken;
    }
    return digit;
}

/* A point ends a whole float only where it directly follows one. */
static _Bool take_point(Parser *parser)
{
    if (parser->accepted != 0 && parser->accepted == parser->reader->taken)
        return take_word(parser, ".");
    return __takt_take_if(parser->reader, '.');
}

static int read_exponent(Parser *parser, char letter)
{
    if (!__takt_take_if(parser->reader, letter))
        return 0;
    _Bool negative = __takt_take_sign(parser->reader);
    int exponent = 0;
    for (uint8_t digit; (digit = take_digit(parser, 10)) < 10;)
        exponent = exponent < EXPONENT_LIMIT / 10 ? exponent * 10 + digit : EXPONENT_LIMIT;
    return negative ? -exponent : exponent;
}

static uint32_t read_hexadecimal(Parser *parser)
{
    size_t start = parser->accepted;
    uint32_t integer = 0;
    int power = 0;
    for (_Bool in_fraction = 0;;) {
        uint8_t digit = take_digit(parser, 16);
        if (digit >= 16) {
            if (in_fraction || !take_point(parser))
                break;
            in_fraction = 1;
        } else if (integer >> 28 == 0) {
            integer = integer << 4 | digit;
            power = saturated(power - 4 * in_fraction);
        } else {
            integer |= digit != 0;
            power = saturated(power + 4 * !in_fraction);
        }
    }
    if (parser->accepted == start)
        return 0;
    parser->has_value = integer != 0;
    return __takt_float_scale(0, power + read_exponent(parser, 'p'), integer);
}

/* Scaling by 256 only ever drops digits that are too small to reach a midpoint, so the rounding is exact. */
static uint32_t nearest_float(Decimal *number)
{
    if (number->count == 0 || number->point < -23)
        return 0;
    if (number->point > 20)
        return INFINITY_BITS;
    int16_t power = 0;
    for (; number->point < 5; power -= 8)
        __takt_decimal_multiply(number, 256, 0);
    for (; number->point > 6; power += 8)
        __takt_decimal_divide_by_256(number);
    /* At least 10^8, so its lowest bit is below the rounding bit and can stand for the fraction. */
    uint64_t integer = 0;
    uint8_t index = 0;
    for (; index < number->point; index++)
        integer = integer * 100 + __takt_decimal_pair(number, index);
    for (; index < number->count; index++)
        number->inexact |= __takt_decimal_pair(number, index) != 0;
    return __takt_float_scale(0, power, integer | number->inexact);
}

static uint32_t read_decimal(Parser *parser)
{
    Decimal number;
    clear_decimal(&number);
    /* The value is `0.digits * 10^exponent`, without the leading zeros. */
    int exponent = 0;
    uint8_t tens = 0;
    _Bool has_tens = 0;
    for (_Bool in_fraction = 0;;) {
        uint8_t digit = take_digit(parser, 10);
        if (digit >= 10) {
            if (in_fraction || !take_point(parser))
                break;
            in_fraction = 1;
            continue;
        }
        parser->has_value |= digit != 0;
        exponent = saturated(exponent + parser->has_value - in_fraction);
        if (has_tens)
            __takt_decimal_append(&number, tens + digit);
        tens = digit * 10;
        has_tens = !has_tens && parser->has_value;
    }
    if (parser->accepted == 0)
        return 0;
    if (has_tens)
        __takt_decimal_append(&number, tens);
    exponent += read_exponent(parser, 'e');
    number.point = exponent >> 1;
    if (exponent & 1)
        __takt_decimal_multiply(&number, 10, 0);
    return nearest_float(&number);
}

static uint32_t read_magnitude(Parser *parser)
{
    Reader *reader = parser->reader;
    uint8_t first = FOLDED(__takt_peek(reader));
    if (first == 'i') {
        if (take_word(parser, "inf"))
            take_word(parser, "inity");
        return INFINITY_BITS;
    }
    if (first == 'n') {
        if (take_word(parser, "nan") && __takt_take_if(reader, '(')) {
            for (uint8_t next; next = (uint8_t)__takt_peek(reader), next == '_' || digit_value(next) < 36;)
                __takt_take(reader);
            take_word(parser, ")");
        }
        return NAN_BITS;
    }
    _Bool is_hexadecimal = take_digit(parser, 1) == 0 && __takt_take_if(reader, 'x');
    uint32_t bits = is_hexadecimal ? read_hexadecimal(parser) : read_decimal(parser);
    if (parser->has_value && (bits == 0 || bits == INFINITY_BITS))
        errno = ERANGE;
    return bits;
}

size_t __takt_read_float(Reader *reader, float *result)
{
    Parser parser = { reader, 0, 0 };
    uint32_t sign = __takt_take_sign(reader) ? SIGN_BIT : 0;
    uint32_t magnitude = read_magnitude(&parser);
    *result = float_of(parser.accepted != 0 ? sign | magnitude : 0);
    return parser.accepted;
}
