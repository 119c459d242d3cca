//! The shapes that a config value can have: how each is read, and its JSON Schema.

#[cfg(test)]
use serde_json::{Value as Json, json};

use super::{
    Error, Invalid,
    error::quote,
    yaml::{Node, Value},
};

/// How one value is written.
pub(super) trait Format {
    type Value;

    fn read(&self, field: &Field<'_>) -> Result<Self::Value, Error>;

    #[cfg(test)]
    fn schema(&self) -> Json;
}

/// A value in the file, and the keys that lead to it.
#[derive(Clone)]
pub(super) struct Field<'a> {
    node: &'a Node,
    path: String,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node, path: String::new() }
    }

    pub fn value(&self) -> &'a Value {
        &self.node.value
    }

    /// The field at a path such as `targets[1].name`, or the nearest above it that was written.
    pub fn at(&self, path: &str) -> Self {
        let leads_there = |child: &Self| {
            path.strip_prefix(&child.path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let entries = self.entries().into_iter().flatten().map(|(_, child)| child);
        let child = entries.chain(self.items().into_iter().flatten()).find(leads_there);
        child.map_or_else(|| self.clone(), |child| child.at(path))
    }

    pub fn entries(&self) -> Option<impl Iterator<Item = (&'a str, Self)>> {
        let Value::Map(entries) = self.value() else { return None };
        let dot = if self.path.is_empty() { "" } else { "." };
        Some(entries.iter().map(move |(key, node)| {
            (key.as_str(), Self { node, path: format!("{}{dot}{key}", self.path) })
        }))
    }

    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        let Value::List(items) = self.value() else { return None };
        let item = |(index, node)| Self { node, path: format!("{}[{index}]", self.path) };
        Some(items.iter().enumerate().map(item))
    }

    pub fn error(&self, problem: Invalid) -> Error {
        Error::at(self.node.line, &self.path, problem)
    }

    /// An error about the key of `child`, which stays out of the path because it may be any text.
    pub fn key_error(&self, child: &Self, problem: Invalid) -> Error {
        Error::at(child.node.line, &self.path, problem)
    }

    pub fn mismatch(&self, expected: &str) -> Error {
        let found = match self.value() {
            Value::Null => "nothing".to_owned(),
            Value::Boolean(value) => format!("the boolean {value}"),
            Value::Number(value) => format!("the number {value}"),
            Value::Text(text) => quote(text),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "`key: value` pairs".to_owned(),
        };
        self.error(Invalid::new(format!("expected {expected}, found {found}")))
    }
}

/// A string with a parser.
pub(super) struct Text<T> {
    pub expected: &'static str,
    pub parse: fn(&str) -> Result<T, Invalid>,
    #[cfg(test)]
    pub schema: fn() -> Json,
}

impl<T> Format for Text<T> {
    type Value = T;

    fn read(&self, field: &Field<'_>) -> Result<T, Error> {
        let Value::Text(text) = field.value() else { return Err(field.mismatch(self.expected)) };
        (self.parse)(text.trim()).map_err(|problem| field.error(problem))
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        (self.schema)()
    }
}

/// A [`Text`] that may also be written as a bare number.
pub(super) struct Numeric<T>(pub Text<T>);

impl<T> Format for Numeric<T> {
    type Value = T;

    fn read(&self, field: &Field<'_>) -> Result<T, Error> {
        let Value::Number(number) = field.value() else { return self.0.read(field) };
        (self.0.parse)(&number.to_string()).map_err(|problem| field.error(problem))
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        self.0.schema()
    }
}

pub(super) struct Boolean;

impl Format for Boolean {
    type Value = bool;

    fn read(&self, field: &Field<'_>) -> Result<bool, Error> {
        match field.value() {
            Value::Boolean(value) => Ok(*value),
            _ => Err(field.mismatch("true or false")),
        }
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        json!({"type": "boolean"})
    }
}

/// A list, and the most items that it may have.
pub(super) struct List<F>(pub F, pub usize);

impl<F: Format> Format for List<F> {
    type Value = Vec<F::Value>;

    fn read(&self, field: &Field<'_>) -> Result<Self::Value, Error> {
        let Self(format, limit) = self;
        let items = field.items().ok_or_else(|| field.mismatch("a list, such as `[a, b]`"))?;
        let items: Vec<_> = items.collect();
        if items.len() > *limit {
            let problem = format!("expected at most {limit} items, found {}", items.len());
            return Err(field.error(Invalid::new(problem)));
        }
        items.iter().map(|item| format.read(item)).collect()
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        json!({"type": "array", "items": self.0.schema(), "maxItems": self.1})
    }
}

/// A [`List`] whose only item may stand alone.
pub(super) struct OneOrMore<F>(pub List<F>);

impl<F: Format> Format for OneOrMore<F> {
    type Value = Vec<F::Value>;

    fn read(&self, field: &Field<'_>) -> Result<Self::Value, Error> {
        let Self(list @ List(item, _)) = self;
        match field.value() {
            Value::List(_) => list.read(field),
            _ => Ok(vec![item.read(field)?]),
        }
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        json!({"anyOf": [self.0.0.schema(), self.0.schema()]})
    }
}

/// A fixed set of keys. Made by [`section`].
pub(super) struct Section<T: 'static>(pub &'static [Key<T>]);

pub(super) struct Key<T> {
    pub name: &'static str,
    pub read: fn(&mut T, &Field<'_>) -> Result<(), Error>,
    #[cfg(test)]
    pub schema: fn() -> Json,
    #[cfg(test)]
    pub description: &'static str,
}

impl<T: Default> Format for Section<T> {
    type Value = T;

    fn read(&self, field: &Field<'_>) -> Result<T, Error> {
        let names = || self.0.iter().map(|key| key.name).collect::<Vec<_>>();
        let not_a_map = || field.mismatch(&format!("`key: value` pairs ({})", names().join(", ")));
        let mut section = T::default();
        for (name, child) in field.entries().ok_or_else(not_a_map)? {
            let unknown = || field.key_error(&child, Invalid::unknown("key", name, &names()));
            let key = self.0.iter().find(|key| key.name == name).ok_or_else(unknown)?;
            // A key whose items are all commented out keeps its default.
            if !matches!(child.value(), Value::Null) {
                (key.read)(&mut section, &child)?;
            }
        }
        Ok(section)
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        super::schema::object(self.0.iter().map(|key| (key.name, key.description, (key.schema)())))
    }
}

/// Declares a struct, and the [`Section`] that fills it. A field reads
/// `"key" as FORMAT => name: Type`; those after `..` have no key.
macro_rules! section {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident in $section:ident {
            $($(#[doc = $doc:literal])+ $key:literal as $format:expr => $field:ident: $type:ty,)*
            $(.. $($(#[$other_attribute:meta])* $other:ident: $other_type:ty,)+)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)*
            $($($(#[$other_attribute])* pub $other: $other_type,)+)?
        }

        pub(super) const $section: Section<$name> = Section(&[$(Key {
            name: $key,
            read: |section, field| $format.read(field).map(|value| section.$field = value.into()),
            #[cfg(test)]
            schema: || $format.schema(),
            #[cfg(test)]
            description: concat!($($doc),+),
        }),*]);
    };
}

pub(super) use section;
