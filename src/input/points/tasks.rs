//! Pieces of files as tasks.
