//! Translates Clight to RTL.
