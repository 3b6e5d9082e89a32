//! What a query would read and could return, from the index alone.
