//! A rule's view of its node. An input or attribute that the rule does not read fails the import.

use onnx_model_file::limits::check_rank;
use onnx_model_ops::{Column, List, Text};
use strum::VariantArray;

use crate::fact::Fact;
use crate::onnx_graph::{Attribute, OnnxGraph, OnnxNode};
use crate::{Call, Element, Graph, Node, Result, Tensor, ValueId, Values};

const MANY_PARTS: usize = 32;
const LONG_NAME: usize = 256;

/// A call, and a fact for each output that the operator can have.
pub struct Lowered {
    call: Call,
    outputs: Vec<Fact>,
}

/// How a rule ends.
pub trait Returns: Into<Call> {
    fn returns(self, output: Fact) -> Result<Lowered> {
        self.returns_all([output])
    }

    fn returns_all(self, outputs: impl Into<Vec<Fact>>) -> Result<Lowered> {
        Ok(Lowered { call: self.into(), outputs: outputs.into() })
    }
}

impl<T: Into<Call>> Returns for T {}

/// Runs the rules of a subgraph's nodes.
type LowerGraph = fn(&OnnxGraph, &mut Values) -> Result<Graph>;

pub struct Reader<'a> {
    /// The opset of the operator's domain.
    pub opset: i64,
    node: &'a OnnxNode,
    values: &'a mut Values,
    unread_inputs: Vec<Option<ValueId>>,
    unread_attributes: Vec<&'a str>,
    /// Those that the rule's last call is to give.
    open_outputs: Vec<Option<ValueId>>,
    lowered: Vec<Node>,
    lower_graph: LowerGraph,
}

impl<'a> Reader<'a> {
    pub fn new(node: &'a OnnxNode, values: &'a mut Values, lower_graph: LowerGraph) -> Self {
        let mut unread_attributes: Vec<_> =
            node.attributes.iter().map(|(name, _)| name.as_str()).collect();
        // A hint about memory that most operators took before opset 6.
        unread_attributes.retain(|&name| name != "consumed_inputs" || node.opset >= 6);
        Self {
            opset: node.opset,
            node,
            values,
            unread_inputs: node.inputs.clone(),
            unread_attributes,
            open_outputs: node.outputs.clone(),
            lowered: vec![],
            lower_graph,
        }
    }

    /// The nodes that the rule has made, if it has read everything.
    pub fn finish(mut self, lowered: Lowered) -> Result<Vec<Node>> {
        let (outputs, opset) = (std::mem::take(&mut self.open_outputs), self.opset);
        if let Some(name) = self.unread_attributes.first() {
            bail!("the operator has no attribute {name:?} in opset {opset}");
        }
        if let Some(position) = self.unread_inputs.iter().position(Option::is_some) {
            bail!("the operator has no input {position} in opset {opset}");
        }
        let named = outputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let most = lowered.outputs.len();
        ensure!(named <= most, "it names {named} outputs, but the operator has {most}");
        lowered.outputs.iter().filter_map(Fact::rank).try_for_each(check_rank)?;
        if named > 0 {
            self.push(lowered.call, outputs[..named].to_vec(), lowered.outputs);
        }
        Ok(self.lowered)
    }

    fn push(&mut self, call: Call, outputs: Vec<Option<ValueId>>, facts: Vec<Fact>) {
        for (id, fact) in outputs.iter().zip(facts) {
            if let Some(id) = id {
                self.values.set_fact(*id, fact);
            }
        }
        // A Sum may have any number of parts, and copies of a long name in each would take
        // quadratic memory.
        let name = &self.node.name;
        let longest = if self.lowered.len() < MANY_PARTS { name.len() } else { LONG_NAME };
        self.lowered.push(Node {
            name: name[..name.floor_char_boundary(longest)].to_owned(),
            operator: self.node.operator.clone(),
            call,
            outputs,
        });
    }

    /// Makes a call ahead of the node's own, for an operator that takes several steps.
    pub fn first_call(&mut self, call: impl Into<Call>, fact: Fact) -> ValueId {
        let id = self.values.add("");
        self.push(call.into(), vec![Some(id)], vec![fact]);
        id
    }

    /// Makes a call of its own for the output at `position`, if the node names that.
    pub fn output_call(&mut self, position: usize, call: impl Into<Call>, fact: Fact) {
        if let Some(id) = self.open_outputs.get_mut(position).and_then(Option::take) {
            self.push(call.into(), vec![Some(id)], vec![fact]);
        }
    }

    pub fn optional_input(&mut self, position: usize) -> Option<ValueId> {
        self.unread_inputs.get_mut(position)?.take();
        self.node.inputs[position]
    }

    pub fn input(&mut self, position: usize) -> Result<ValueId> {
        self.optional_input(position).ok_or_else(|| error!("input {position} is missing"))
    }

    /// The first `N` inputs.
    pub fn inputs<const N: usize>(&mut self) -> Result<[ValueId; N]> {
        let mut ids = [ValueId(0); N];
        for (position, id) in ids.iter_mut().enumerate() {
            *id = self.input(position)?;
        }
        Ok(ids)
    }

    /// The inputs from `first` on, which may be none.
    pub fn inputs_from(&mut self, first: usize) -> Result<Vec<ValueId>> {
        (first..self.node.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// All inputs, of which there is at least one.
    pub fn variadic(&mut self) -> Result<Vec<ValueId>> {
        self.input(0)?;
        self.inputs_from(0)
    }

    /// The input at `position` from opset `since` on; before that, the attribute `name`.
    pub fn moved_input(
        &mut self,
        name: &str,
        since: i64,
        position: usize,
    ) -> Result<Option<ValueId>> {
        if self.opset >= since {
            return Ok(self.optional_input(position));
        }
        Ok(self.get::<Tensor>(name)?.map(|tensor| self.constant(tensor)))
    }

    /// The same for an input that must be there.
    pub fn required_moved_input(
        &mut self,
        name: &str,
        since: i64,
        position: usize,
    ) -> Result<ValueId> {
        self.moved_input(name, since, position)?.ok_or_else(|| error!("{name:?} is missing"))
    }

    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        self.values.add_constant(tensor.compacted())
    }

    pub fn fact(&self, id: ValueId) -> Fact {
        self.values[id].fact.clone()
    }

    /// The number of inputs, counting those that are left out.
    pub fn input_count(&self) -> usize {
        self.node.inputs.len()
    }

    /// The number of outputs, counting those that are left out.
    pub fn output_count(&self) -> usize {
        self.node.outputs.len()
    }

    pub fn has_output(&self, position: usize) -> bool {
        matches!(self.node.outputs.get(position), Some(Some(_)))
    }

    pub fn get<T: FromAttribute<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        let Some((_, attribute)) = self.node.attributes.iter().find(|(own, _)| own == name) else {
            return Ok(None);
        };
        self.unread_attributes.retain(|&unread| unread != name);
        T::read(attribute)
            .map(Some)
            .map_err(|error| error.within(format_args!("attribute {name:?}")))
    }

    pub fn all_attributes(&mut self) -> &'a [(String, Attribute)] {
        self.unread_attributes.clear();
        &self.node.attributes
    }

    /// For an operator whose schema lets a node have attributes that it does not know.
    pub fn allow_other_attributes(&mut self) {
        self.unread_attributes.clear();
    }

    pub fn get_or<T: FromAttribute<'a>>(&mut self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    /// An attribute that is empty, zero or false by default.
    pub fn get_or_default<T: FromAttribute<'a> + Default>(&mut self, name: &str) -> Result<T> {
        self.get_or(name, T::default())
    }

    pub fn required<T: FromAttribute<'a>>(&mut self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| error!("the attribute {name:?} is missing"))
    }

    /// A count that may not be zero. Without a `default` it is required.
    pub fn positive(&mut self, name: &str, default: Option<usize>) -> Result<usize> {
        let count = match default {
            Some(default) => self.get_or(name, default)?,
            None => self.required(name)?,
        };
        ensure!(count > 0, "attribute {name:?}: expected a positive number, found 0");
        Ok(count)
    }

    pub fn int(&mut self, name: &str, default: i64) -> Result<i64> {
        self.get_or(name, default)
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        self.get_or(name, default)
    }

    /// Attributes are `f32`, and so are their defaults.
    pub fn float(&mut self, name: &str, default: f32) -> Result<f64> {
        self.get_or(name, default.into())
    }

    /// One of `choices`, by its string. The first is the default.
    pub fn choice<T: Copy + Into<&'static str>>(&mut self, name: &str, choices: &[T]) -> Result<T> {
        let names = Vec::from_iter(choices.iter().copied().map(T::into));
        let chosen = self.get_or(name, names[0])?;
        let known = names.iter().position(|&known| known == chosen).map(|at| choices[at]);
        known.ok_or_else(|| {
            error!("attribute {name:?}: expected one of {names:?}, found {chosen:?}")
        })
    }

    /// A [`choice`](Self::choice) among all variants of an enum.
    pub fn variant<T: Copy + Into<&'static str> + VariantArray>(
        &mut self,
        name: &str,
    ) -> Result<T> {
        self.choice(name, T::VARIANTS)
    }

    /// An element type that is optional. Zero also means that there is none.
    pub fn optional_element(&mut self, name: &str) -> Result<Option<Element>> {
        Ok(self.get(name)?.filter(|&code| code != 0).map(Element::from_code).transpose()?)
    }

    /// Lowers a subgraph. What `inputs` say of its inputs must hold in every run of it.
    pub fn subgraph(&mut self, name: &str, inputs: Vec<Fact>) -> Result<Graph> {
        let graph: &OnnxGraph = self.required(name)?;
        let (expected, found) = (inputs.len(), graph.inputs.len());
        ensure!(expected == found, "{name} should take {expected} inputs, but takes {found}");
        for (&id, fact) in graph.inputs.iter().zip(inputs) {
            self.values.set_fact(id, fact);
        }
        (self.lower_graph)(graph, self.values)
    }
}

/// A type that attributes can be read as.
pub trait FromAttribute<'a>: Sized {
    fn read(attribute: &'a Attribute) -> Result<Self>;
}

fn size(int: i64) -> Result<usize> {
    usize::try_from(int).map_err(|_| error!("{int} is negative"))
}

macro_rules! readable {
    ($($type:ty, $expected:literal: $($variant:ident($value:ident) => $read:expr),+;)*) => {$(
        impl<'a> FromAttribute<'a> for $type {
            fn read(attribute: &'a Attribute) -> Result<Self> {
                match attribute {
                    $(Attribute::$variant($value) => Ok($read),)+
                    other => bail!("expected {}, found {}", $expected, <&str>::from(other)),
                }
            }
        }
    )*};
}

impl<'a, T: Clone> FromAttribute<'a> for List<T>
where
    Vec<T>: FromAttribute<'a>,
{
    fn read(attribute: &'a Attribute) -> Result<Self> {
        Vec::read(attribute).map(List::Owned)
    }
}

readable! {
    i64, "int": Int(int) => *int;
    usize, "int": Int(int) => size(*int)?;
    u64, "int": Int(int) => size(*int)? as u64;
    bool, "int": Int(int) => *int != 0;
    Element, "int": Int(code) => Element::from_code(*code)?;
    f64, "float": Float(float) => *float;
    &'a str, "string": String(text) => text;
    Text, "string": String(text) => text.clone().into();
    Vec<Text>, "strings": Strings(strings) => strings.iter().cloned().map(Text::Owned).collect();
    Vec<i64>, "ints": Ints(ints) => ints.clone();
    Vec<usize>, "ints": Ints(ints) => ints.iter().copied().map(size).collect::<Result<_>>()?;
    Vec<f64>, "floats": Floats(floats) => floats.clone();
    Vec<String>, "strings": Strings(strings) => strings.clone();
    &'a OnnxGraph, "graph": Graph(graph) => graph;
    (), "type": Type(unread) => *unread;
    Column<Tensor>, "a list":
        Tensor(tensor) => Column::Tensor { tensor: tensor.clone() },
        Ints(ints) => Column::Tensor { tensor: Tensor::ints(ints.clone()) },
        Floats(floats) => Column::Tensor { tensor: Tensor::floats(floats.clone()) },
        Strings(strings) => Column::Tensor { tensor: Tensor::strings(strings.clone()) },
        Unread(list) => Column::Unread { fields: list.tensor.clone() };
    Tensor, "numbers":
        Tensor(tensor) => tensor.clone(),
        Int(int) => Tensor::int(*int),
        Float(float) => Tensor::float(*float),
        Ints(ints) => Tensor::ints(ints.clone()),
        Floats(floats) => Tensor::floats(floats.clone());
}
