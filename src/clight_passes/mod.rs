//! Passes from Clight to Clight.
