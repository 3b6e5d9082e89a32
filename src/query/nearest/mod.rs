//! The stored points nearest to each of some others.
