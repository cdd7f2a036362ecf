//! Passes from RTL to RTL.
