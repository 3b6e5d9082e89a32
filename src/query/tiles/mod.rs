//! Balanced tiles with halos.
