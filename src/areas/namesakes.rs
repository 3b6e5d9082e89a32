//! Notices features that share an id by accident.

use std::collections::BTreeSet;

use arrow_array::StringArray;

use crate::arrays::Named;
use crate::geometry::earth::KM_PER_DEGREE;
use crate::geometry::{Bounds, BoxTree};
use crate::runtime::Observer;
use crate::words::{counted, quoted};

/// Features of one id with a gap this wide between them are more likely namesakes than one area.
const FAR_APART_KM: f64 = 100.0;
const STEPS_PER_DEGREE: f64 = 10.0;

/// The features of one id: each one's place in the file, and its box.
type Namesakes<'a> = &'a [(usize, Bounds)];

pub fn warn_of_namesakes(shared: &[Namesakes], ids: &StringArray, attributes: &[Named], observer: &dyn Observer) {
    let scattered = shared.iter().filter(|features| is_scattered(features));
    if let Some(worst) = scattered.clone().rev().max_by_key(|features| features.len()) {
        let count = counted(scattered.count() as u64, "id");
        let problem = format!("for {count}, features that lie far apart are taken as one area");
        let example = format!("the {} with the {} {}", worst.len(), attributes[0].0, quoted(ids.value(worst[0].0)));
        let remedy = "if they are different places, choose an ‹id› that is unique";
        observer.warn(&format!("{problem}, such as {example}; {remedy}"));
    }
    for (name, values) in &attributes[1..] {
        let varies = |features: &&Namesakes| {
            features.iter().any(|(index, _)| *values.slice(*index, 1) != *values.slice(features[0].0, 1))
        };
        if let Some(features) = shared.iter().find(varies) {
            let problem =
                format!("features with one id, such as {}, differ in {name}", quoted(ids.value(features[0].0)));
            observer.warn(&format!("{problem}; each id gets its first feature's"));
        }
    }
}

/// Whether some features cannot be reached from the first by short steps from box to box.
fn is_scattered(features: Namesakes) -> bool {
    // Rounded, a million small neighbours are a few boxes.
    let rounded = |(_, Bounds { west, south, east, north }): &(usize, Bounds)| {
        [west, south, east, north].map(|side| (side * STEPS_PER_DEGREE).round() as i32)
    };
    let sides = features.iter().map(rounded).collect::<BTreeSet<_>>().into_iter();
    let boxes: Vec<_> = sides.map(|sides| Some(sides.map(|side| f64::from(side) / STEPS_PER_DEGREE)).into()).collect();
    let tree = BoxTree::new(boxes.iter().copied());
    let mut reached = vec![false; boxes.len()];
    let mut frontier = vec![0];
    let mut unreached = boxes.len() - 1;
    reached[0] = true;
    while let Some(feature) = frontier.pop().filter(|_| unreached > 0) {
        let Bounds { west, south, east, north } = boxes[feature];
        let rise = FAR_APART_KM / KM_PER_DEGREE;
        let run = rise / south.midpoint(north).to_radians().cos().max(0.01);
        for turn in [0.0, -360.0, 360.0] {
            let reach = Bounds::new(west - run + turn, south - rise, east + run + turn, north + rise);
            tree.all(&reach, &mut Vec::new(), |near| {
                if !std::mem::replace(&mut reached[near], true) {
                    frontier.push(near);
                    unreached -= 1;
                }
                true
            });
        }
    }
    unreached > 0
}
