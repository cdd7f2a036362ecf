//! Takt: an optimising C compiler for the 8051 and AVR.

pub mod analysis;
pub mod avr;
pub mod backend;
pub mod clight_passes;
pub mod clock;
pub mod counting_c;
pub mod from_clight;
pub mod frontend;
pub mod guard;
pub mod image_file;
pub mod mcs51;
pub mod optimise;
pub mod options;
pub mod pass;
pub mod programs;
pub mod rules;
pub mod wording;
