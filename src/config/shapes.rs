//! The shapes that a value can have besides serde's own: parsed text, and bounded lists.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, Unexpected, Visitor},
};

use super::error::Invalid;

/// For `#[serde(with)]`: a field is written as `W`, and holds what that converts into.
///
/// A key with no value, as when its items are all commented out, keeps its default.
#[derive(JsonSchema)]
#[schemars(transparent)]
pub(super) struct As<W>(W);

impl<'de, W: Deserialize<'de>> As<W> {
    pub fn deserialize<D: Deserializer<'de>, T: From<W> + Default>(from: D) -> Result<T, D::Error> {
        Self::or(from, T::default())
    }

    pub fn or<D: Deserializer<'de>, T: From<W>>(from: D, default: T) -> Result<T, D::Error> {
        Ok(Option::<W>::deserialize(from)?.map_or(default, T::from))
    }
}

/// Reads text with a parser. A bare number is refused, since `1.10` would be read as `1.1`.
pub(super) fn text<T>(expected: &'static str, parse: fn(&str) -> Result<T, Invalid>) -> Text<T> {
    Text { expected, parse, takes_numbers: false }
}

/// Like [`text`], for what may also be written as a bare number.
pub(super) fn number<T>(expected: &'static str, parse: fn(&str) -> Result<T, Invalid>) -> Text<T> {
    Text { expected, parse, takes_numbers: true }
}

pub(super) struct Text<T> {
    expected: &'static str,
    parse: fn(&str) -> Result<T, Invalid>,
    takes_numbers: bool,
}

impl<T> Text<T> {
    pub fn read<'de, D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        let Self { expected, parse, takes_numbers } = self;
        let mut value = None;
        let keep = &mut |text: &str| parse(text).map(|parsed| value = Some(parsed));
        from.deserialize_any(TextVisitor { expected, keep, takes_numbers })?;
        value.ok_or_else(|| de::Error::custom(format_args!("expected {expected}")))
    }
}

/// Not generic, because each type of visitor adds a copy of the YAML reader to the agent.
struct TextVisitor<'a> {
    expected: &'static str,
    keep: &'a mut dyn FnMut(&str) -> Result<(), Invalid>,
    takes_numbers: bool,
}

impl Visitor<'_> for TextVisitor<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        (self.keep)(text.trim()).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        match self.takes_numbers {
            true => self.visit_str(&number.to_string()),
            false => Err(E::invalid_type(Unexpected::Float(number), &self)),
        }
    }
}

/// A list of at most `MAX` items. With `ALONE`, an only item may be written without the list.
pub(super) struct List<W, const MAX: usize, const ALONE: bool = false>(Vec<W>);

impl<'de, W: Deserialize<'de>, const MAX: usize, const ALONE: bool> Deserialize<'de>
    for List<W, MAX, ALONE>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

/// By hand, because an untagged enum would hide what is wrong with an item.
impl<'de, W: Deserialize<'de>, const MAX: usize, const ALONE: bool> Visitor<'de>
    for List<W, MAX, ALONE>
{
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if ALONE { "one value or a list" } else { "a list, such as `[a, b]`" })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        match ALONE {
            true => Ok(Self(vec![W::deserialize(text.into_deserializer())?])),
            false => Err(E::invalid_type(Unexpected::Other("text"), &self)),
        }
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self, E> {
        match ALONE {
            true => Ok(Self(vec![W::deserialize(number.into_deserializer())?])),
            false => Err(E::invalid_type(Unexpected::Unsigned(number), &self)),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
        }
        match self.0.len() {
            found if found <= MAX => Ok(self),
            found => Err(de::Error::custom(format!("expected at most {MAX} items, found {found}"))),
        }
    }
}

impl<W: JsonSchema, const MAX: usize, const ALONE: bool> JsonSchema for List<W, MAX, ALONE> {
    fn schema_name() -> Cow<'static, str> {
        format!("at most {MAX} of {}", W::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = W::json_schema(generator);
        let list = json_schema!({"type": "array", "items": item, "maxItems": MAX});
        if ALONE { json_schema!({"anyOf": [item, list]}) } else { list }
    }
}

impl<W, T: From<W>, const MAX: usize, const ALONE: bool> From<List<W, MAX, ALONE>> for Vec<T> {
    fn from(list: List<W, MAX, ALONE>) -> Self {
        list.0.into_iter().map(T::from).collect()
    }
}

/// For the last parameter of a [`List`].
pub(super) const OR_ONE: bool = true;
