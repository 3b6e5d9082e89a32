//! Which columns are the rows' device and their time. Evidence comes in, and a choice or a question goes out.

mod device;
mod ids;
mod time;

pub use device::{find_device, is_named_as_device};
pub use ids::{IdRules, canonical_id, id_texts};
pub use time::{Clue, Look, Question, choose_time, is_named_as_time};
