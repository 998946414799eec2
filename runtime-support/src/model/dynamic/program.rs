//! A graph in the form that the interpreter runs. Values live as long as in the macro's code, so
//! the same operators work in place, and the results have the same bits.

use std::collections::HashMap;
use std::sync::Arc;

use onnx_model_ir::{Graph, Model, Node, ValueId, Values};
use onnx_model_ops::{Bind, Call};

use crate::prelude::*;

/// Where an operand comes from.
pub enum Source {
    Constant(usize),
    /// A slot of the frame that is read again later.
    Shared(usize),
    /// The last read frees the slot.
    Moved(usize),
}

pub struct Program {
    /// The slot of each input, if anything reads it.
    pub inputs: Vec<Option<usize>>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Source>,
    pub slots: usize,
}

pub struct Step {
    pub call: Call<Source, Subprogram>,
    pub outputs: Vec<Option<usize>>,
    pub node: NodeInfo,
}

/// It takes its own inputs, and then the outer values that it reads.
pub struct Subprogram {
    pub program: Arc<Program>,
    pub captures: Vec<Source>,
}

/// What an observer learns of a node.
pub struct NodeInfo {
    pub label: String,
    /// The ONNX operators whose work it does.
    pub operator: String,
    /// A number and the ONNX name for each output. All imports of a file number its values alike.
    pub outputs: Vec<Option<(usize, String)>>,
    pub draws_at_random: bool,
}

/// Every parameter, used or not, and then the other constants that the calls read.
#[derive(Default)]
pub struct Table {
    pub ids: Vec<ValueId>,
    positions: HashMap<ValueId, usize>,
}

impl Table {
    fn position(&mut self, id: ValueId) -> usize {
        *self.positions.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() - 1
        })
    }
}

pub fn compile(Model { graph, values, .. }: &Model) -> (Program, Table) {
    let mut table = Table::default();
    values.parameters().for_each(|id| _ = table.position(id));
    (Compiler::program(graph, &[], values, &mut table), table)
}

pub struct Compiler<'a> {
    values: &'a Values,
    table: &'a mut Table,
    /// The slot of each variable that is read, and how many reads are still to come.
    variables: HashMap<ValueId, (usize, usize)>,
}

impl<'a> Compiler<'a> {
    fn program(
        graph: &Graph,
        captures: &[ValueId],
        values: &'a Values,
        table: &'a mut Table,
    ) -> Program {
        let mut variables = HashMap::new();
        for id in graph.reads().filter(|&id| values.constant(id).is_none()) {
            let slot = variables.len();
            variables.entry(id).or_insert((slot, 0)).1 += 1;
        }
        let mut compiler = Self { values, table, variables };
        Program {
            inputs: graph.inputs.iter().chain(captures).map(|&id| compiler.slot(id)).collect(),
            steps: graph.nodes.iter().map(|node| compiler.step(node)).collect(),
            outputs: graph.outputs.bind(&mut compiler),
            slots: compiler.variables.len(),
        }
    }

    fn slot(&self, id: ValueId) -> Option<usize> {
        self.variables.get(&id).map(|&(slot, _)| slot)
    }

    fn step(&mut self, node: &Node) -> Step {
        let named = |id: &Option<ValueId>| id.map(|id| (id.0, self.values.name(id).to_owned()));
        let info = NodeInfo {
            label: node.label(),
            operator: node.operator.clone(),
            outputs: node.outputs.iter().map(named).collect(),
            draws_at_random: node.call.signature().is_impure,
        };
        let outputs = node.outputs.iter().map(|&id| self.slot(id?)).collect();
        Step { call: node.call.bind(self), outputs, node: info }
    }
}

impl Bind<Compiler<'_>> for ValueId {
    type Bound = Source;

    fn bind(&self, compiler: &mut Compiler) -> Source {
        let Some((slot, reads)) = compiler.variables.get_mut(self) else {
            return Source::Constant(compiler.table.position(*self));
        };
        *reads -= 1;
        if *reads == 0 { Source::Moved(*slot) } else { Source::Shared(*slot) }
    }
}

impl Bind<Compiler<'_>> for Graph {
    type Bound = Subprogram;

    fn bind(&self, compiler: &mut Compiler) -> Subprogram {
        let values = compiler.values;
        let captures = self.captures().into_iter().filter(|&id| values.constant(id).is_none());
        let captures = Vec::from_iter(captures);
        let program = Compiler::program(self, &captures, values, compiler.table);
        Subprogram { program: Arc::new(program), captures: captures.bind(compiler) }
    }
}
