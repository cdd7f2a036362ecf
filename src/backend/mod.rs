//! From RTL to the image: what the two targets share.
