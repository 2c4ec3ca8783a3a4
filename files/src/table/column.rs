//! A column's type, from all that its files show.

use super::Survey;
use super::evidence::{Evidence, Fields, MARKS, ORDERS, Times, merge_fields};
use crate::number::Mark;
use crate::time::Order;

/// After this many values of one type, one that makes the column text is probably a mistake.
const ESTABLISHED: u64 = 10;

/// An object with more keys than this is a map, and stays JSON text.
pub(super) const MAX_FIELDS: usize = 1000;

/// A column, or a field of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type. It may be changed to [`Kind::Text`], to get the values as they are written.
    pub kind: Kind,
    /// What the file leaves open, and the option that settles it. Tell whoever reads the column.
    pub doubt: Option<String>,
    /// Why it is text, for whoever has taken it for something else.
    pub reason: Option<String>,
    pub(super) mark: Mark,
    pub(super) order: Order,
}

/// The type of a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `true` and `false`, in any case.
    Boolean,
    /// Whole numbers of 64 bits.
    Integer,
    /// Numbers that a float of 64 bits gives back digit for digit.
    Float,
    /// Other numbers of up to 38 digits.
    Decimal {
        /// How many digits follow the mark.
        scale: u8,
    },
    /// Days.
    Date,
    /// Days with times.
    Timestamp {
        /// Whether they have offsets, and so are instants.
        utc: bool,
        /// Whether they count nanoseconds, and not microseconds.
        nanos: bool,
    },
    /// Anything else. An array or object among other values is its JSON text.
    Text,
    /// JSON arrays.
    List(Box<Column>),
    /// JSON objects.
    Struct(Vec<Column>),
}

/// What the other columns say about one that is in doubt.
#[derive(Clone, Copy)]
struct Custom {
    mark: Option<Mark>,
    order: Option<Order>,
    writes_missing_words: bool,
    comma_separated: bool,
}

impl Column {
    /// The columns of files that make up one table, matched by name, in the order that they first come.
    pub fn all_of<'a>(surveys: impl IntoIterator<Item = &'a Survey>) -> Vec<Self> {
        let (mut fields, mut semicolons, mut commas) = (Fields::new(), false, true);
        for survey in surveys {
            merge_fields(&mut fields, &survey.fields);
            semicolons |= survey.separator() == Some(b';');
            commas &= survey.separator() == Some(b',');
        }
        let marks = fields.values().filter_map(|column| match column.numbers {
            [Some(digits), None] if digits.fraction => Some(Mark::Point),
            [None, Some(digits)] if digits.fraction => Some(Mark::Comma),
            _ => None,
        });
        let orders = fields.values().filter_map(|column| match column.times {
            [Some(_), None] => Some(Order::MonthFirst),
            [None, Some(_)] => Some(Order::DayFirst),
            _ => None,
        });
        let typed_with_words = |column: &Evidence| {
            column.missing_word.is_some() && column.scalars > 0 && column.spoiler.is_none()
        };
        let custom = Custom {
            mark: unanimous(marks),
            order: unanimous(orders),
            writes_missing_words: fields.values().any(typed_with_words),
            comma_separated: commas,
        };
        // Semicolons are the separator where the comma is the decimal mark, so only there is `1.234` in doubt.
        Vec::from_iter(fields.iter().map(|(name, evidence)| {
            let pointed = evidence.in_doubt.as_ref().is_some_and(|value| !value.text.contains(','));
            let mark = custom.mark.or((pointed && !semicolons).then_some(Mark::Point));
            Self::of(name, evidence, Custom { mark, ..custom })
        }))
    }

    fn of(name: &str, evidence: &Evidence, custom: Custom) -> Self {
        let mut column = Self {
            name: name.to_owned(),
            kind: Kind::Text,
            doubt: None,
            reason: None,
            mark: Mark::Point,
            order: Order::MonthFirst,
        };
        match (evidence.scalars, &evidence.items, &evidence.fields) {
            (0, Some(items), None) => {
                let item = Self::of(name, items, custom);
                column.doubt.clone_from(&item.doubt);
                column.kind = Kind::List(Box::new(item));
            }
            (0, None, Some(fields)) if (1..=MAX_FIELDS).contains(&fields.len()) => {
                let fields =
                    Vec::from_iter(fields.iter().map(|(name, one)| Self::of(name, one, custom)));
                column.doubt = fields.iter().find_map(|field| field.doubt.clone());
                column.kind = Kind::Struct(fields);
            }
            (1.., None, None) => column.choose(evidence, custom),
            _ => {}
        }
        if let (Kind::Text, None, Some(word)) =
            (&column.kind, &column.doubt, &evidence.missing_word)
            && (custom.writes_missing_words || evidence.scalars == 0)
        {
            column.doubt = Some(format!(
                "column {name:?} is text, so {word} is kept; if it means a missing value, give the option null '{}'",
                word.text.trim_matches('"')
            ));
        }
        column
    }

    fn choose(&mut self, evidence: &Evidence, custom: Custom) {
        let name = &self.name;
        let in_doubt = evidence.in_doubt.as_ref();
        let mark = pick(MARKS, evidence.numbers, in_doubt.map(|_| custom.mark));
        let order = pick(ORDERS, evidence.times, in_doubt.map(|_| custom.order));
        if evidence.boolean {
            self.kind = Kind::Boolean;
        } else if let Some((mark, digits)) = mark {
            let marked = digits.fraction || custom.mark == Some(mark);
            let is_code = digits.loosely_grouped
                && !marked
                && (custom.comma_separated || mark == Mark::Point);
            self.mark = mark;
            self.kind = digits.kind().filter(|_| !is_code).unwrap_or(Kind::Text);
            self.reason = (self.kind == Kind::Text).then(|| {
                format!(
                    "column {name:?} is text, since no type of number keeps its values as they are"
                )
            });
        } else if let Some((order, Times { with_time, with_offset: utc, with_nanos: nanos, .. })) =
            order
        {
            self.order = order;
            self.kind = if with_time { Kind::Timestamp { utc, nanos } } else { Kind::Date };
        } else if let Some((value, before)) = &evidence.spoiler {
            let advice = match looks_like_a_short_date(&value.text) {
                true => {
                    "; for a date with a short year, give an option such as date_format '%d/%m/%y'"
                }
                false => "",
            };
            self.reason = Some(format!("column {name:?} is text because of {value}{advice}"));
            self.doubt =
                self.reason.clone().filter(|_| *before >= ESTABLISHED || !advice.is_empty());
        } else {
            let open = match (in_doubt, evidence.numbers) {
                (Some(value), [Some(_), Some(_)]) => format!(
                    "{value} may have a decimal point or comma; give the option decimal '.' or decimal ','"
                ),
                (Some(value), _) if matches!(evidence.times, [Some(_), Some(_)]) => format!(
                    "{value} may have the day or the month first; give an option such as date_format '%d/%m/%Y'"
                ),
                _ => "its files write it in different ways".to_owned(),
            };
            self.doubt = Some(format!("column {name:?} is read as text: {open}"));
            self.reason.clone_from(&self.doubt);
        }
    }
}

/// The reading to take of two. Where they differ, `preferred` is `Some`, and must name one.
fn pick<R: Copy + PartialEq, T: Copy>(
    readings: [R; 2],
    fits: [Option<T>; 2],
    preferred: Option<Option<R>>,
) -> Option<(R, T)> {
    let at = match (fits, preferred) {
        ([Some(_), Some(_)], Some(preferred)) => usize::from(preferred? == readings[1]),
        _ => usize::from(fits[0].is_none()),
    };
    Some((readings[at], fits[at]?))
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

fn looks_like_a_short_date(quoted: &str) -> bool {
    let start = quoted.trim_matches('"').split(' ').next().unwrap_or_default();
    let parts = Vec::from_iter(start.split(['/', '.', '-']));
    let is_short = |part: &&str| (1..=2).contains(&part.len()) && part.parse::<u8>().is_ok();
    parts.len() == 3 && parts.iter().all(is_short) && parts[2].len() == 2
}
