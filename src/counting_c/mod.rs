//! Prints Clight as ISO C that counts its own cycles.
