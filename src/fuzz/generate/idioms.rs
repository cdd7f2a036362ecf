//! Expressions that firmware is full of and that compilers look for, which chance alone would seldom make.

use super::Generator;
use super::expressions::{COMPARISONS, Number};
use super::types::Integer;

impl Generator {
    pub(super) fn idiom(&mut self, depth: u32) -> Option<Number> {
        let (x, y) = (self.repeatable(depth), self.repeatable(depth));
        let of = if self.random.percent(70) { x.of } else { self.integer_type() };
        let (plain, wide, bits) = (of.unsigned(), of.doubled(), of.bits);
        let (a, b) = (x.cast(plain), y.cast(plain));
        let random = &self.random;
        let (operator, count) = (random.pick(&self.profile.operators), random.within(1..=bits - 1));
        let (first, second) = (self.constant(of), self.constant(of));
        let (result, text) = match random.below(26) {
            0 => (plain, format!("({a} << {count}) {} ({a} >> {})", random.pick(&["|", "|", "^", "+"]), bits - count)),
            1 => (plain, format!("{a} << ({y} & {0}) | {a} >> (-{y} & {0})", bits - 1)),
            2 => (of, format!("{x} {} {y} ? {x} : {y}", random.pick(&COMPARISONS))),
            3 => (of, format!("{x} < 0 ? -{x} : {x}")),
            4 => (of, format!("({plain})({a} + {b}) < {a}")),
            5 => (plain, format!("({plain})({a} + {b}) < {a} ? {} : {a} + {b}", plain.literal(-1))),
            6 => (wide, format!("({wide})({of}){x} * ({}){y}", Integer { signed: random.percent(40), ..of })),
            7 if bits < 64 => {
                let factor = random.pick(&[y.cast(of), first]);
                (of, format!("({wide})({of}){x} * {factor} >> {}", random.pick(&[bits, bits, bits - 1, count])))
            }
            8 if bits < 64 => (wide, format!("(({}){a} << {bits}) {} {b}", wide.unsigned(), random.pick(&["|", "+"]))),
            9 => (random.pick(&[Integer::BYTE, Integer::WORD]), format!("({of}){x} >> {}", count / 8 * 8)),
            10 => (of, format!("({of}){x} >> {count} & {}", random.pick(&[1, 1, 3, 15, 255]))),
            11 => (of, format!("({x} & {first}) | ({y} & ~{first})")),
            12 => (plain, format!("{a} & 1 ? {a} >> 1 ^ {first} : {a} >> 1")),
            13 => (plain, format!("{a} >> {} ? {a} << 1 ^ {first} : {a} << 1", bits - 1)),
            14 => (of, format!("{x} {} ({plain})1 << ({y} & {})", random.pick(&["|", "&", "^"]), bits - 1)),
            15 => {
                let divisor = random.pick(&[3, 7, 10, 16, 60, 100]);
                (of, format!("{x} / {divisor} {} {x} % {divisor}", random.pick(&["+", "^", "* 16 +"])))
            }
            16 => (of, format!("({of})(({of}){x} << {count}) >> {}", random.pick(&[count, random.below(bits)]))),
            17 => (of, format!("({x} > {y}) - ({x} < {y})")),
            18 => {
                let pair = [(); 2].map(|()| random.pick(&["+", "-", "*", "&", "|", "^"]));
                (of, format!("({x} {} {first}) {} {second}", pair[0], random.pick(&pair)))
            }
            19 => {
                let pair = [(); 2].map(|()| random.pick(&["+", "-", "&", "|", "^"]));
                (of, format!("({x} {} {y}) {} {}", pair[0], pair[1], random.pick(&[&x, &y])))
            }
            22 => (Integer::BYTE, format!("((u8){x} + {} >> 8) + {y} + {count}", Integer::WORD.literal(count.into()))),
            23 => (Integer::BYTE, format!("(u8)(((u8){x} + {}) >> 8) + {count}", self.constant(Integer::WORD))),
            24 => (plain, format!("{a} % {} % {}", random.pick(&[12, 60, 100]), random.pick(&[3, 5, 6, 10]))),
            // The optimiser may find that an operation which is never reached would be undefined.
            25 => (of, format!("(u8)({y} * ({y} + 1)) & 1 ? {x} / (({y} & 1) >> 1) : {x}")),
            20 => (of, format!("{} {} {}", self.combine(&x, operator, 0), self.random.pick(&COMPARISONS), first)),
            _ => {
                let inner = self.combine(&x, operator, 0);
                (of, self.combine(&inner, operator, 0).text)
            }
        };
        Number::new(result, format!("({result})({text})"))
    }
}
