//! An Avro schema, parsed.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::decode::Logical;

/// How many digits a decimal column holds. A wider decimal stays bytes.
const MAX_PRECISION: u64 = 38;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schema {
    pub(super) root: Type,
    /// They are referred to by position, since one may contain itself.
    pub(super) records: Vec<Record>,
    /// The one whose fields are the columns: the root, or else one that has the root as its `value`.
    pub(super) row: usize,
    /// For a change log, the one that its events are. It is the same, unless it is an envelope.
    pub(super) event: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    /// It is stored as bytes, or else in this fixed size.
    Decimal {
        precision: u8,
        scale: u8,
        size: Option<usize>,
    },
    /// A decimal that is too wide for a column: bytes with this scale, or a record of its own scale and those.
    Wide(Option<i64>),
    /// A time in text, with its offset from UTC.
    Zoned,
    /// In 16 bytes. One that is stored as a string is just that.
    Uuid,
    Date,
    /// Each counts units of so many nanoseconds.
    Time(i64),
    Timestamp {
        nanos: i64,
        is_utc: bool,
    },
    Enum(Arc<Symbols>),
    Array(Box<Self>),
    Map(Box<Self>),
    Union(Vec<Self>),
    Record(usize),
}

#[derive(Debug, PartialEq)]
pub(super) struct Symbols {
    pub all: Vec<String>,
    pub default: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Record {
    /// Its name and then its aliases, without their namespaces.
    pub names: Vec<String>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub kind: Type,
    pub default: Option<Value>,
}

#[derive(Default)]
struct Parser {
    records: Vec<Record>,
    named: HashMap<String, Type>,
}

impl Schema {
    /// Parses a schema, which may use the names that those before it have defined.
    pub fn parse<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let (mut parser, mut root) = (Parser::default(), Type::Null);
        for text in texts {
            root = parser.parse(
                &serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?,
                "",
            )?;
        }
        let mut records = parser.records;
        let row = match root {
            Type::Record(row) => row,
            _ => {
                let value = Field {
                    name: "value".to_owned(),
                    aliases: Vec::new(),
                    kind: root.clone(),
                    default: None,
                };
                records.push(Record { names: Vec::new(), fields: vec![value] });
                records.len() - 1
            }
        };
        Ok(Self { root, records, row, event: None })
    }
}

impl Record {
    /// For each of a reader's fields, the position of the one of these that it reads. A name goes before an alias.
    pub fn sources_for(&self, reader: &Self) -> Vec<Option<usize>> {
        let mut free = HashMap::<&str, usize>::from_iter(
            self.fields.iter().map(|field| &*field.name).zip(0..),
        );
        let mut sources =
            Vec::from_iter(reader.fields.iter().map(|field| free.remove(&*field.name)));
        for (source, field) in
            sources.iter_mut().zip(&reader.fields).filter(|(source, _)| source.is_none())
        {
            *source = field.aliases.iter().find_map(|alias| free.remove(&**alias));
        }
        sources
    }
}

impl Type {
    /// What it is apart from null, if that is one type, and else itself.
    pub fn without_null(&self) -> &Self {
        match self {
            Self::Union(branches)
                if let [only] | [Self::Null, only] | [only, Self::Null] = &branches[..] =>
            {
                only
            }
            _ => self,
        }
    }

    /// What a logical type is stored as.
    pub fn stored(&self) -> Self {
        match self {
            Self::Date | Self::Time(1_000_000) => Self::Int,
            Self::Time(_) | Self::Timestamp { .. } => Self::Long,
            Self::Decimal { size, .. } => size.map_or(Self::Bytes, Self::Fixed),
            Self::Wide(Some(_)) => Self::Bytes,
            Self::Zoned => Self::String,
            Self::Uuid => Self::Fixed(16),
            other => other.clone(),
        }
    }
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str) -> Result<Type, String> {
        match json {
            Value::String(name) => self.named(name, namespace),
            Value::Object(object) => self.complex(object, namespace),
            Value::Array(branches) => {
                let branches = branches
                    .iter()
                    .map(|branch| self.parse(branch, namespace))
                    .collect::<Result<Vec<_>, _>>()?;
                match branches.iter().any(|branch| matches!(branch, Type::Union(_))) {
                    true => Err("a union has another directly in it".to_owned()),
                    false => Ok(Type::Union(branches)),
                }
            }
            _ => Err(format!("{json} is no type")),
        }
    }

    fn named(&self, name: &str, namespace: &str) -> Result<Type, String> {
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes,
            "string" => Type::String,
            _ => {
                let found =
                    self.named.get(&format!("{namespace}.{name}")).or_else(|| self.named.get(name));
                found.cloned().ok_or_else(|| format!("there is no type {name:?}"))?
            }
        })
    }

    fn complex(&mut self, object: &Map<String, Value>, namespace: &str) -> Result<Type, String> {
        let part = |key: &str| object.get(key).ok_or_else(|| format!("a type lacks its {key:?}"));
        let kind = match part("type")?.as_str() {
            Some("array") => return Ok(Type::Array(self.parse(part("items")?, namespace)?.into())),
            Some("map") => return Ok(Type::Map(self.parse(part("values")?, namespace)?.into())),
            Some("record" | "error") => return self.record(object, namespace),
            Some("enum") => {
                let default = object.get("default").and_then(Value::as_str).map(str::to_owned);
                Type::Enum(Arc::new(Symbols { all: texts(Some(part("symbols")?)), default }))
            }
            Some("fixed") => {
                let size = part("size")?.as_u64().and_then(|size| size.try_into().ok());
                logical(Type::Fixed(size.ok_or("a fixed type's size is no number")?), object)
            }
            _ => return Ok(logical(self.parse(part("type")?, namespace)?, object)),
        };
        self.define(&full_name(object, namespace)?, kind)
    }

    fn record(&mut self, object: &Map<String, Value>, namespace: &str) -> Result<Type, String> {
        let (name, at) = (full_name(object, namespace)?, self.records.len());
        let fields = object.get("fields").and_then(Value::as_array);
        if let (Some(Logical::VariableDecimal), Some([scale, value])) =
            (Logical::named(&name), fields.map(Vec::as_slice))
            && (&scale["type"], &value["type"]) == (&"int".into(), &"bytes".into())
        {
            return self.define(&name, Type::Wide(None));
        }
        let names = [name.clone()].into_iter().chain(texts(object.get("aliases")));
        let names =
            names.map(|name| name.rsplit('.').next().unwrap_or_default().to_owned()).collect();
        self.records.push(Record { names, fields: Vec::new() });
        let (kind, mut seen) = (self.define(&name, Type::Record(at))?, HashSet::new());
        for field in fields.ok_or_else(|| format!("the record {name} has no fields"))? {
            let own =
                field["name"].as_str().ok_or_else(|| format!("a field of {name} has no name"))?;
            if !seen.insert(own) {
                return Err(format!("{name} has two fields named {own}"));
            }
            let kind = self.parse(
                &field["type"],
                name.rsplit_once('.').map_or("", |(namespace, _)| namespace),
            );
            let kind = kind.map_err(|cause| format!("field {own}: {cause}"))?;
            let (aliases, default) = (texts(field.get("aliases")), field.get("default").cloned());
            self.records[at].fields.push(Field { name: own.to_owned(), aliases, kind, default });
        }
        Ok(kind)
    }

    fn define(&mut self, name: &str, kind: Type) -> Result<Type, String> {
        match self.named.insert(name.to_owned(), kind.clone()) {
            Some(_) => Err(format!("{name} is defined twice")),
            None => Ok(kind),
        }
    }
}

fn full_name(object: &Map<String, Value>, enclosing: &str) -> Result<String, String> {
    let name = object
        .get("name")
        .and_then(Value::as_str)
        .ok_or("a record, enum or fixed type has no name")?;
    Ok(match object.get("namespace").and_then(Value::as_str).unwrap_or(enclosing) {
        namespace if namespace.is_empty() || name.contains('.') => name.to_owned(),
        namespace => format!("{namespace}.{name}"),
    })
}

fn texts(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect()
}

/// As the specification says, a logical type that is unknown or does not fit is ignored.
fn logical(stored: Type, object: &Map<String, Value>) -> Type {
    let name = object.get("logicalType").and_then(Value::as_str).unwrap_or_default();
    let (kind, unit) = name.rsplit_once('-').unwrap_or((name, ""));
    let nanos = [("millis", 1_000_000), ("micros", 1000), ("nanos", 1)]
        .iter()
        .find(|own| own.0 == unit)
        .map(|own| own.1);
    let [precision, scale] =
        ["precision", "scale"].map(|key| object.get(key).and_then(Value::as_u64).unwrap_or(0));
    match (kind, nanos, &stored) {
        ("date", _, Type::Int) => Type::Date,
        ("time", Some(nanos @ 1_000_000), Type::Int) | ("time", Some(nanos @ 1000), Type::Long) => {
            Type::Time(nanos)
        }
        ("timestamp" | "local-timestamp", Some(nanos), Type::Long) => {
            Type::Timestamp { nanos, is_utc: kind == "timestamp" }
        }
        ("uuid", _, Type::Fixed(16)) => Type::Uuid,
        ("decimal", _, Type::Bytes | Type::Fixed(_))
            if (1..=MAX_PRECISION).contains(&precision) && scale <= precision =>
        {
            let size = if let Type::Fixed(size) = stored { Some(size) } else { None };
            Type::Decimal { precision: precision as u8, scale: scale as u8, size }
        }
        _ => connected(stored, object),
    }
}

/// Kafka Connect and Debezium name their types in a property of their own.
fn connected(stored: Type, object: &Map<String, Value>) -> Type {
    let name = object.get("connect.name").and_then(Value::as_str);
    let number = |key| object.get("connect.parameters")?.get(key)?.as_str()?.parse().ok();
    match (name.and_then(Logical::named), &stored) {
        (Some(Logical::Date), Type::Int) => Type::Date,
        (Some(Logical::Time(nanos)), Type::Int | Type::Long) => Type::Time(nanos),
        (Some(Logical::Timestamp(nanos)), Type::Long) => Type::Timestamp { nanos, is_utc: false },
        (Some(Logical::Zoned), Type::String) => Type::Zoned,
        (Some(Logical::Decimal), Type::Bytes) if let Some(scale) = number("scale") => {
            match Logical::digits(number("connect.decimal.precision"), scale) {
                Some((precision, scale)) => Type::Decimal { precision, scale, size: None },
                None => Type::Wide(Some(scale)),
            }
        }
        _ => stored,
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale, .. } => write!(f, "decimal({precision}, {scale})"),
            Self::Timestamp { nanos, is_utc } => {
                let unit = ["nanos", "micros", "millis"][nanos.ilog10() as usize / 3];
                write!(f, "{}timestamp-{unit}", if *is_utc { "" } else { "local-" })
            }
            Self::Union(branches) => {
                f.write_str(&Vec::from_iter(branches.iter().map(Self::to_string)).join(" or "))
            }
            Self::Time(_) => f.write_str("time"),
            Self::Wide(_) => f.write_str("decimal"),
            Self::Zoned => f.write_str("zoned timestamp"),
            Self::Enum(_) => f.write_str("enum"),
            Self::Array(_) => f.write_str("array"),
            Self::Map(_) => f.write_str("map"),
            Self::Record(_) => f.write_str("record"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}
