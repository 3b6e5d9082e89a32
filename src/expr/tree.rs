//! Expressions as they are parsed. They name columns, but know nothing yet of their types.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::HashedIds;
use super::logic::Logic;
use super::period::TimePart;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expr {
    Column(String),
    Number(String),
    Text(String),
    /// From left to right. It is flat, so that a long sum is no deep tree.
    Arithmetic(Box<Expr>, Vec<(Arithmetic, Expr)>),
    Call(Function, Vec<Expr>),
    /// Of the first argument. A percentile's fraction is the second.
    Aggregate(AggregateFunction, Vec<Expr>),
    /// True, false, or null where it is unknown.
    Condition(Box<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

pub const SIGNS: [(char, Arithmetic); 4] =
    [('+', Arithmetic::Add), ('-', Arithmetic::Subtract), ('*', Arithmetic::Multiply), ('/', Arithmetic::Divide)];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Function {
    Number,
    Text,
    Lower,
    Upper,
    Abs,
    Floor,
    Ceil,
    Round,
    Distance,
    Area,
    H3,
    Geohash,
    Time(TimePart),
}

pub const FUNCTIONS: [(&str, Function); 20] = [
    ("number", Function::Number),
    ("text", Function::Text),
    ("lower", Function::Lower),
    ("upper", Function::Upper),
    ("abs", Function::Abs),
    ("floor", Function::Floor),
    ("ceil", Function::Ceil),
    ("round", Function::Round),
    ("distance", Function::Distance),
    ("area", Function::Area),
    ("h3", Function::H3),
    ("geohash", Function::Geohash),
    ("year", Function::Time(TimePart::Year)),
    ("month", Function::Time(TimePart::Month)),
    ("week", Function::Time(TimePart::Week)),
    ("day", Function::Time(TimePart::Day)),
    ("hour", Function::Time(TimePart::Hour)),
    ("hour_of_day", Function::Time(TimePart::HourOfDay)),
    ("day_of_week", Function::Time(TimePart::DayOfWeek)),
    ("month_of_year", Function::Time(TimePart::MonthOfYear)),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregateFunction {
    Count,
    Distinct,
    Sum,
    Mean,
    Min,
    Max,
    Median,
    Percentile,
}

pub const AGGREGATES: [(&str, AggregateFunction); 8] = [
    ("count", AggregateFunction::Count),
    ("distinct", AggregateFunction::Distinct),
    ("sum", AggregateFunction::Sum),
    ("mean", AggregateFunction::Mean),
    ("min", AggregateFunction::Min),
    ("max", AggregateFunction::Max),
    ("median", AggregateFunction::Median),
    ("percentile", AggregateFunction::Percentile),
];

/// Its name in one of the tables above.
pub fn name_in<N: Copy, T: PartialEq>(table: &[(N, T)], wanted: T) -> N {
    table.iter().find(|(_, own)| *own == wanted).expect("the table has them all").0
}

/// The others are these, negated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    Equals,
    In,
    Above,
    AtLeast,
    Between,
    Like,
    ILike,
    IsNull,
    IsNan,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predicate {
    pub subject: Expr,
    pub operator: Operator,
    pub is_negated: bool,
    /// As they were typed. They are read as the subject's type.
    pub values: Vec<String>,
    /// Those of the values that are, or may be, expressions.
    pub operands: Vec<Operand>,
    /// The file that the values are from.
    pub list: Option<String>,
    /// In place of `values`.
    #[serde(skip)]
    pub hashed: Option<Arc<HashedIds>>,
    /// How to write it if it was meant as the rest of the value before it.
    pub as_value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    /// Among the values.
    pub place: usize,
    pub expr: Expr,
    /// With no function and no quotes it may as well be a value, as `a-b` may. The subject's type then decides.
    pub is_bare: bool,
}

pub type Condition = Logic<Predicate>;

/// A column of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub expr: Expr,
    /// That of its `as`.
    pub alias: Option<String>,
    /// What it is called otherwise, unless it is only a column or an aggregate of one.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderBy {
    pub expr: Expr,
    pub descending: bool,
}

impl Item {
    pub fn name(&self) -> &String {
        self.alias.as_ref().unwrap_or(&self.text)
    }
}

impl Expr {
    pub fn as_column(&self) -> Option<&str> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }

    /// Itself, and all that it is made of.
    pub fn visit<'a>(&'a self, look: &mut dyn FnMut(&'a Self)) {
        look(self);
        match self {
            Self::Column(_) | Self::Number(_) | Self::Text(_) => {}
            Self::Arithmetic(first, rest) => {
                first.visit(look);
                rest.iter().for_each(|(_, term)| term.visit(look));
            }
            Self::Call(_, arguments) | Self::Aggregate(_, arguments) => {
                arguments.iter().for_each(|own| own.visit(look))
            }
            Self::Condition(condition) => condition.exprs().for_each(|own| own.visit(look)),
        }
    }

    pub fn has(&self, is_wanted: impl Fn(&Self) -> bool) -> bool {
        let mut is_found = false;
        self.visit(&mut |expr| is_found |= is_wanted(expr));
        is_found
    }

    pub fn calls_area(&self) -> bool {
        self.has(|expr| matches!(expr, Self::Call(Function::Area, _)))
    }

    pub fn calls_time_part(&self) -> bool {
        self.has(|expr| matches!(expr, Self::Call(Function::Time(_), _)))
    }

    /// Whether it is the same for every row.
    pub fn is_constant(&self) -> bool {
        !self.calls_grid() && !self.has(|expr| matches!(expr, Self::Column(_) | Self::Aggregate(..)))
    }

    pub fn calls_grid(&self) -> bool {
        self.has(|expr| matches!(expr, Self::Call(Function::H3 | Function::Geohash, _)))
    }

    pub fn columns(&self) -> Vec<String> {
        let mut columns = Vec::new();
        self.visit(&mut |expr| columns.extend(expr.as_column().map(String::from)));
        columns
    }

    /// Each column becomes what `change` makes of its name, if anything.
    pub fn replace_columns(self, change: &dyn Fn(&str) -> Option<Self>) -> Self {
        let each = |all: Vec<Self>| all.into_iter().map(|own| own.replace_columns(change)).collect();
        match self {
            Self::Column(name) => change(&name).unwrap_or(Self::Column(name)),
            Self::Number(_) | Self::Text(_) => self,
            Self::Arithmetic(first, rest) => Self::Arithmetic(
                first.replace_columns(change).into(),
                rest.into_iter().map(|(sign, term)| (sign, term.replace_columns(change))).collect(),
            ),
            Self::Call(function, arguments) => Self::Call(function, each(arguments)),
            Self::Aggregate(function, arguments) => Self::Aggregate(function, each(arguments)),
            Self::Condition(condition) => Self::Condition(condition.map(|own| own.replace_columns(change)).into()),
        }
    }
}

impl Predicate {
    pub fn new(subject: Expr, operator: Operator, is_negated: bool) -> Self {
        Self {
            subject,
            operator,
            is_negated,
            values: Vec::new(),
            operands: Vec::new(),
            list: None,
            hashed: None,
            as_value: None,
        }
    }

    pub fn of_ids(subject: Expr, ids: HashedIds) -> Self {
        Self { hashed: Some(ids.into()), ..Self::new(subject, Operator::In, false) }
    }

    /// The column that it tests as it is.
    pub fn column(&self) -> Option<&str> {
        self.subject.as_column()
    }

    /// Whether it tests for, or against, the very values that it names.
    pub fn names_values(&self) -> bool {
        let is_value = |operand: &Operand| operand.is_bare && operand.expr.columns().is_empty();
        matches!(self.operator, Operator::Equals | Operator::In) && self.operands.iter().all(is_value)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        [&self.subject].into_iter().chain(self.operands.iter().map(|operand| &operand.expr))
    }

    pub fn replace_columns(self, change: &dyn Fn(&str) -> Option<Expr>) -> Self {
        let replace = |operand: Operand| Operand { expr: operand.expr.replace_columns(change), ..operand };
        let operands = self.operands.into_iter().map(replace).collect();
        Self { subject: self.subject.replace_columns(change), operands, ..self }
    }

    /// Its column is then meant to be compared letter by letter, even with a number or a date.
    pub fn by_letters(self) -> Self {
        let is_ordered = matches!(self.operator, Operator::Above | Operator::AtLeast | Operator::Between);
        if is_ordered && self.column().is_some() {
            Self { subject: Expr::Call(Function::Text, vec![self.subject]), ..self }
        } else {
            self
        }
    }
}

impl Condition {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.tests().into_iter().flat_map(Predicate::exprs)
    }

    pub fn columns(&self) -> Vec<String> {
        self.exprs().flat_map(Expr::columns).collect()
    }

    pub fn warnings_of_empty_lists(&self) -> Vec<String> {
        let empty = self.tests().into_iter().filter(|predicate| predicate.values.is_empty());
        empty.filter_map(|predicate| Some(format!("{} has no values", predicate.list.as_ref()?))).collect()
    }

    /// All or any of some parts. Among any, the equalities on one column become one set; among all, the inequalities.
    pub fn joining(parts: Vec<Self>, is_all: bool) -> Self {
        let mut joined = Vec::<Self>::new();
        let mut sets = IndexMap::<String, usize>::new();
        let flat = parts.into_iter().flat_map(|part| match part {
            Self::All(inner) if is_all => inner,
            Self::Any(inner) if !is_all => inner,
            other => vec![other],
        });
        for part in flat {
            let next = joined.len();
            if let Self::Test(own) = &part
                && let Some(column) = own.column()
                && own.names_values()
                && own.is_negated == is_all
                && own.operands.is_empty()
                && own.list.is_none()
                && let Some(Self::Test(set)) = joined.get_mut(*sets.entry(column.into()).or_insert(next))
            {
                set.operator = Operator::In;
                set.values.extend(own.values.iter().cloned());
            } else {
                joined.push(part);
            }
        }
        match joined.len() {
            1 => joined.remove(0),
            _ if is_all => Self::All(joined),
            _ => Self::Any(joined),
        }
    }
}
