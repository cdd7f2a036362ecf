/* Provides: __takt_print_float */
#include <takt/decimal.h>
#include <takt/float_bits.h>
#include <takt/print.h>

#define IS_ALTERNATE (USES_FIELDS && (printer->flags & ALTERNATE))
#define PRECISION (USES_FIELDS ? printer->precision : -1)
/* The bit by which a small letter differs from its capital. */
#define SMALL 0x20

/* A float's exact digits, and how they are rounded. A digit's weight is its power of ten. */
typedef struct {
    Decimal exact;
    int leading_weight;
    /* The last digit that is not 0 once rounded, and what rounding adds to it. */
    int last_weight;
    uint8_t increment;
} Digits;

static uint8_t exact_digit(const Digits *digits, int weight)
{
    uint8_t pair = __takt_decimal_pair(&digits->exact, digits->exact.point - 1 - (weight >> 1));
    return weight & 1 ? pair / 10 : pair % 10;
}

static void expand(Digits *digits, uint32_t magnitude)
{
    Decimal *exact = &digits->exact;
    clear_decimal(exact);
    digits->leading_weight = 0;
    if (magnitude == 0)
        return;
    uint8_t exponent = EXPONENT(magnitude);
    uint32_t integer = magnitude & FRACTION_BITS;
    if (exponent != 0)
        integer |= HIDDEN_BIT;
    else
        exponent = 1;
    /* The value is `integer * 2^(exponent - 150)`, and then `integer * 256^power`. */
    integer <<= (exponent + 2) % 8;
    int8_t power = (exponent + 2) / 8 - 19;
    for (uint8_t count = 4; count != 0; count--, integer <<= 8)
        __takt_decimal_multiply(exact, 256, (uint8_t)(integer >> 24));
    for (; power > 0; power--)
        __takt_decimal_multiply(exact, 256, 0);
    for (; power < 0; power++)
        __takt_decimal_divide_by_256(exact);
    digits->leading_weight = 2 * exact->point - (__takt_decimal_pair(exact, 0) < 10 ? 2 : 1);
}

/* Keeps the digits down to `weight`, rounding to nearest even. */
static void round_digits(Digits *digits, int weight)
{
    int lowest = 2 * (digits->exact.point - digits->exact.count);
    uint8_t dropped = exact_digit(digits, weight - 1), above_half = exact_digit(digits, weight) & 1;
    for (; lowest < weight - 1; lowest++)
        above_half |= exact_digit(digits, lowest);
    digits->increment = dropped > 5 || (dropped == 5 && above_half);
    while (weight <= digits->leading_weight && exact_digit(digits, weight) == (digits->increment ? 9 : 0))
        weight++;
    digits->last_weight = weight;
    if (digits->increment && weight > digits->leading_weight)
        digits->leading_weight = weight;
}

static char rounded_digit(const Digits *digits, int weight)
{
    if (weight < digits->last_weight)
        return '0';
    return '0' + exact_digit(digits, weight) + (weight == digits->last_weight ? digits->increment : 0);
}

/* The exponent's magnitude is below 200. */
static void print_exponent(Printer *printer, char letter, int exponent, uint8_t digit_count)
{
    uint8_t magnitude = (uint8_t)(exponent < 0 ? -exponent : exponent);
    __takt_print_character(printer, letter);
    __takt_print_character(printer, exponent < 0 ? '-' : '+');
    if (digit_count == 3)
        __takt_print_character(printer, '1');
    if (digit_count >= 2)
        __takt_print_character(printer, '0' + magnitude / 10 % 10);
    __takt_print_character(printer, '0' + magnitude % 10);
}

static void print_decimal(Printer *printer, char conversion, uint32_t magnitude)
{
    Digits digits;
    expand(&digits, magnitude);
    _Bool is_general = USES('g') && FOLDED(conversion) == 'g';
    _Bool has_exponent = (USES('e') || USES('g')) && FOLDED(conversion) != 'f';
    int decimals = PRECISION < 0 ? 6 : PRECISION;
    if (is_general && decimals != 0)
        decimals--;
    round_digits(&digits, (has_exponent ? digits.leading_weight : 0) - decimals);

    int leading = digits.leading_weight;
    if (is_general && leading >= -4 && leading <= decimals) {
        has_exponent = 0;
        decimals -= leading;
    }
    /* The weight of the digit before the point. */
    int unit = has_exponent ? leading : 0;
    if (is_general && !IS_ALTERNATE)
        decimals = digits.last_weight < unit ? unit - digits.last_weight : 0;
    int weight = leading > unit ? leading : unit;
    _Bool has_point = decimals != 0 || IS_ALTERNATE;

    unsigned length = (unsigned)decimals + (weight - unit + 1) + has_point + (has_exponent ? 4 : 0);
    __takt_print_field_start(printer, length, 0);
    for (; weight >= unit - decimals; weight--) {
        __takt_print_character(printer, rounded_digit(&digits, weight));
        if (weight == unit && has_point)
            __takt_print_character(printer, '.');
    }
    if (has_exponent)
        print_exponent(printer, 'E' | (conversion & SMALL), leading, 2);
}

static void print_hexadecimal(Printer *printer, char conversion, uint32_t magnitude)
{
    /* One digit before the point and six after it, at the top. */
    uint32_t digits = (magnitude & FRACTION_BITS) << 5;
    const uint32_t one = HIDDEN_BIT << 5;
    int exponent = EXPONENT(magnitude) - BIAS;
    if (magnitude >= HIDDEN_BIT)
        digits |= one;
    else if (magnitude == 0)
        exponent = 0;
    else
        while ((digits <<= 1) < one)
            exponent--;

    int decimals = PRECISION;
    if (decimals < 0) {
        decimals = 0;
        for (uint32_t rest = digits << 4; rest != 0; rest <<= 4)
            decimals++;
    } else if (decimals < 6) {
        uint32_t last = one >> 4 * decimals;
        digits += last / 2 - !(digits & last);
    }
    _Bool has_point = decimals != 0 || IS_ALTERNATE;
    uint8_t size = (uint8_t)(exponent < 0 ? -exponent : exponent);
    uint8_t exponent_digits = 1 + (size >= 10) + (size >= 100);

    __takt_print_field_start(printer, (unsigned)decimals + has_point + exponent_digits + 3, conversion + ('x' - 'a'));
    for (; decimals >= 0; decimals--, digits <<= 4) {
        __takt_print_character(printer, digit_character((uint8_t)(digits >> 28), conversion));
        if (has_point)
            __takt_print_character(printer, '.');
        has_point = 0;
    }
    print_exponent(printer, conversion + ('p' - 'a'), exponent, exponent_digits);
}

void __takt_print_float(Printer *printer, char conversion, float value)
{
    uint32_t bits = bits_of(value), magnitude = MAGNITUDE(bits);
    if (bits & SIGN_BIT)
        printer->sign = '-';
    if (magnitude >= INFINITY_BITS) {
        if (USES_FIELDS)
            printer->flags &= ~ZERO_PADDED;
        __takt_print_field_start(printer, 3, 0);
        for (const char *name = magnitude == INFINITY_BITS ? "INF" : "NAN"; *name != 0; name++)
            __takt_print_character(printer, *name | (conversion & SMALL));
    } else if (USES('a') && FOLDED(conversion) == 'a') {
        print_hexadecimal(printer, conversion, magnitude);
    } else if (USES('e') || USES('f') || USES('g')) {
        print_decimal(printer, conversion, magnitude);
    }
}
