//! Planes, against the reference engine at every point of random boxes.
