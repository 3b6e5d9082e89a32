//! Black-box tests of the command and the library, in one binary so that they link once.

mod aggregates;
mod append;
mod bench;
mod build;
mod cluster;
mod conditions;
mod damage;
mod decimals;
mod delete;
mod deliveries;
mod delta;
mod exactness;
mod explain;
mod format;
#[allow(dead_code)]
#[path = "../fuzz/mod.rs"]
mod fuzz_targets;
mod fuzzed;
mod info;
mod layout;
mod library;
mod limits;
mod lists;
mod manual;
mod map;
mod memory;
mod nearest;
#[path = "../../src/geometry/oracle.rs"]
mod oracle;
mod outputs;
mod points;
mod polygons;
mod query;
mod remote;
mod repair;
mod resume;
mod rules;
mod stages;
mod structure;
mod support;
mod tiles;
mod traces;
mod versions;
mod within;

// Compiled here too, so that the command cannot come to use what the library does not make public.
#[allow(dead_code, unused_imports)]
#[path = "../../src/cli/mod.rs"]
mod cli;
#[allow(dead_code)]
#[path = "../../src/words.rs"]
mod words;
use pointsieve::*;
