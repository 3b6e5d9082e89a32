//! Black-box tests of the command, in one binary so that they link once.

mod append;
mod bench;
mod build;
mod conditions;
mod damage;
mod exactness;
mod explain;
mod map;
mod nearest;
mod outputs;
mod points;
mod polygons;
mod query;
mod s3;
mod support;
mod tiles;
mod within;
