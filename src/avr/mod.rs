//! The AVR target.
