//! Black-box tests of the command, in one binary so that they link once.

mod append;
mod bench;
mod build;
mod conditions;
mod damage;
mod exactness;
mod explain;
mod format;
mod map;
mod nearest;
#[path = "../../src/geometry/oracle.rs"]
mod oracle;
mod outputs;
mod points;
mod polygons;
mod proxy;
mod query;
mod resume;
mod s3;
mod support;
mod tiles;
mod within;
