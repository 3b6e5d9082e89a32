//! polygons
