//! ertl
