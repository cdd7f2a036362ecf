//! From C source to Clight.
