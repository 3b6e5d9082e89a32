//! Adds up the pieces.
