//! A condition as text that reads back as the same.

use super::grammar::{Clause, Formula, Operator};
use super::logic::Logic;

const KEYWORDS: [&str; 8] = ["and", "or", "not", "in", "is", "between", "null", "nan"];

/// In quotes, unless it plainly needs none.
pub fn word(text: &str, quote: char) -> String {
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "_-.:/".contains(letter));
    match is_plain && !text.is_empty() && !KEYWORDS.contains(&text.to_lowercase().as_str()) {
        true => text.into(),
        false => format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}"))),
    }
}

impl Formula {
    /// Where `list` gives a text for a clause, that stands after its `in`.
    pub fn print(&self, list: &mut dyn FnMut(&Clause) -> Option<String>) -> String {
        match self {
            Logic::Test(clause) => clause.print(list(clause)),
            Logic::Any(parts) => Vec::from_iter(parts.iter().map(|part| part.print(list))).join(" or "),
            Logic::All(parts) => {
                let print = |part: &Self| match part {
                    Logic::Any(_) if parts.len() > 1 => format!("({})", part.print(list)),
                    _ => part.print(list),
                };
                Vec::from_iter(parts.iter().map(print)).join(" and ")
            }
        }
    }
}

impl Clause {
    fn print(&self, list: Option<String>) -> String {
        let name = word(&self.column, '"');
        let column = match (self.is_number, self.is_text) {
            (true, _) => format!("number({name})"),
            (_, true) => format!("text({name})"),
            _ => name,
        };
        let [not, equals, above, at_least] =
            if self.is_negated { ["not ", "!=", "<=", "<"] } else { ["", "=", ">", ">="] };
        let values = |joiner| Vec::from_iter(self.values.iter().map(|value| word(value, '\''))).join(joiner);
        match (self.operator, list) {
            (_, Some(list)) => format!("{column} {not}in {list}"),
            (Operator::Equals, _) => format!("{column} {equals} {}", values("")),
            (Operator::Above, _) => format!("{column} {above} {}", values("")),
            (Operator::AtLeast, _) => format!("{column} {at_least} {}", values("")),
            (Operator::In, _) => format!("{column} {not}in ({})", values(", ")),
            (Operator::Between, _) => format!("{column} {not}between {}", values(" and ")),
            (Operator::IsNull, _) => format!("{column} is {not}null"),
            (Operator::IsNan, _) => format!("{column} is {not}nan"),
        }
    }
}
