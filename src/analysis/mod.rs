//! Facts about RTL that passes share.
