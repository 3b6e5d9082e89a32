//! An expression as text that reads back as the same.

use super::logic::Logic;
use super::tree::{AGGREGATES, Condition, Expr, FUNCTIONS, Operator, Predicate, SIGNS, name_in};

const KEYWORDS: [&str; 11] = ["and", "or", "not", "in", "is", "between", "like", "ilike", "as", "null", "nan"];

fn in_quotes(text: &str, quote: char) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}

/// A value or a path: in quotes, unless it is plainly a number or a time.
pub fn word(text: &str) -> String {
    let is_time = crate::time::DateTime::readings(text.as_bytes()).iter().any(Option::is_some) && !text.contains(' ');
    if is_time || text.parse::<f64>().is_ok_and(f64::is_finite) { text.into() } else { in_quotes(text, '\'') }
}

/// Where it gives a text for a predicate, that stands after its `in`.
type ListPrinter<'a> = &'a mut dyn FnMut(&Predicate) -> Option<String>;

impl Expr {
    pub fn print(&self) -> String {
        let call = |name: &str, arguments: &[Self]| {
            format!("{name}({})", Vec::from_iter(arguments.iter().map(Self::print)).join(", "))
        };
        let term = |term: &Self| {
            if matches!(term, Self::Arithmetic(..)) { format!("({})", term.print()) } else { term.print() }
        };
        match self {
            Self::Column(name) => {
                let is_plain = name.starts_with(char::is_alphabetic) && name.chars().all(super::lexing::is_word_letter);
                if is_plain && !KEYWORDS.contains(&name.to_lowercase().as_str()) {
                    name.clone()
                } else {
                    in_quotes(name, '"')
                }
            }
            Self::Number(digits) => digits.clone(),
            Self::Text(text) => in_quotes(text, '\''),
            Self::Arithmetic(first, rest) => rest
                .iter()
                .fold(term(first), |text, (sign, next)| text + &format!(" {} {}", name_in(&SIGNS, *sign), term(next))),
            Self::Call(function, arguments) => call(name_in(&FUNCTIONS, *function), arguments),
            Self::Aggregate(function, arguments) => call(name_in(&AGGREGATES, *function), arguments),
            Self::Condition(condition) => format!("({})", condition.print(&mut |_| None)),
        }
    }
}

impl Condition {
    pub fn print(&self, list: ListPrinter) -> String {
        match self {
            Logic::Test(predicate) => predicate.print(list(predicate)),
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

impl Predicate {
    fn print(&self, list: Option<String>) -> String {
        let subject = self.subject.print();
        let [not, equals, above, at_least] =
            if self.is_negated { ["not ", "!=", "<=", "<"] } else { ["", "=", ">", ">="] };
        let value = |(place, text): (usize, &String)| match self.operands.iter().find(|operand| operand.place == place)
        {
            Some(operand) if operand.is_bare => text.clone(),
            Some(operand) => operand.expr.as_column().map_or_else(|| operand.expr.print(), |name| in_quotes(name, '"')),
            None if matches!(self.operator, Operator::Like | Operator::ILike) => in_quotes(text, '\''),
            None => word(text),
        };
        let values = |joiner| Vec::from_iter(self.values.iter().enumerate().map(value)).join(joiner);
        match (self.operator, list) {
            (_, Some(list)) => format!("{subject} {not}in {list}"),
            (Operator::Equals, _) => format!("{subject} {equals} {}", values("")),
            (Operator::Above, _) => format!("{subject} {above} {}", values("")),
            (Operator::AtLeast, _) => format!("{subject} {at_least} {}", values("")),
            (Operator::In, _) => format!("{subject} {not}in ({})", values(", ")),
            (Operator::Between, _) => format!("{subject} {not}between {}", values(" and ")),
            (Operator::Like, _) => format!("{subject} {not}like {}", values("")),
            (Operator::ILike, _) => format!("{subject} {not}ilike {}", values("")),
            (Operator::IsNull, _) => format!("{subject} is {not}null"),
            (Operator::IsNan, _) => format!("{subject} is {not}nan"),
        }
    }
}
