//! A picture of a store, or of a query on it.
