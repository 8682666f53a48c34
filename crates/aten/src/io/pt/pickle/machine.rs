//! The stack machine that turns opcodes into nodes.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use super::input::{self, Input};
use super::opcode::*;
use super::{BYTES_PER_STEP, Call, Graph, Id, Node};
use crate::io::file::{invalid, unsupported};

const HIGHEST_PROTOCOL: u64 = 5;

/// Modules that have been renamed, with their present names.
const MODULES: [(&str, &str); 5] = [
    ("__builtin__", "builtins"),
    ("copy_reg", "copyreg"),
    ("numpy.core.multiarray", "numpy._core.multiarray"),
    ("numpy.core.numeric", "numpy._core.numeric"),
    ("torch.tensor", "torch._tensor"),
];

impl Graph {
    /// Adds the pickle at the start of `source`, which has at most `len` bytes, and returns its
    /// value. Nothing past its end is consumed.
    pub(in crate::io::pt) fn parse(
        &mut self,
        source: &mut dyn BufRead,
        len: u64,
    ) -> io::Result<Id> {
        let mut source = source.take(len);
        let mut input = Input(&mut source);
        let mut machine =
            Machine { graph: self, stack: Vec::new(), marks: Vec::new(), memo: HashMap::new() };
        loop {
            machine.graph.spend(1)?;
            match input.array()? {
                [STOP] => return machine.pop(),
                [opcode] => machine.step(opcode, &mut input)?,
            }
        }
    }
}

struct Machine<'a> {
    graph: &'a mut Graph,
    stack: Vec<Id>,
    /// The height of the stack at each open `MARK`.
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl Machine<'_> {
    fn step(&mut self, opcode: u8, input: &mut Input<'_, '_>) -> io::Result<()> {
        match opcode {
            PROTO => match input.unsigned::<1>()? {
                ..=HIGHEST_PROTOCOL => {}
                other => {
                    return Err(unsupported(format_args!("pickle protocol {other} is unknown")));
                }
            },
            FRAME => _ = input.array::<8>()?,
            MARK => self.marks.push(self.stack.len()),
            POP if self.marks.last() == Some(&self.stack.len()) => _ = self.marks.pop(),
            POP => _ = self.pop()?,
            POP_MARK => _ = self.pop_to_mark()?,
            DUP => self.stack.push(self.top()?),

            PUT => self.put(input.parsed(self.graph)?)?,
            BINPUT => self.put(input.unsigned::<1>()?)?,
            LONG_BINPUT => self.put(input.unsigned::<4>()?)?,
            MEMOIZE => self.put(self.memo.len() as u64)?,
            GET => self.recall(input.parsed(self.graph)?)?,
            BINGET => self.recall(input.unsigned::<1>()?)?,
            LONG_BINGET => self.recall(input.unsigned::<4>()?)?,

            APPEND => self.pop_some(1).and_then(|items| self.append(items))?,
            APPENDS | ADDITEMS => self.pop_to_mark().and_then(|items| self.append(items))?,
            SETITEM => self.pop_some(2).and_then(|items| self.set_items(&items))?,
            SETITEMS => self.pop_to_mark().and_then(|items| self.set_items(&items))?,
            BUILD => match (self.pop()?, self.top_node()?) {
                (state, Node::Call(call)) if call.state.is_none() => call.state = Some(state),
                _ => return Err(invalid("the pickle gives a state to what cannot take one")),
            },

            _ => {
                let node = self.make(opcode, input)?;
                let id = self.add(node);
                self.stack.push(id);
            }
        }
        Ok(())
    }

    /// The node of an opcode that pushes a new value.
    fn make(&mut self, opcode: u8, input: &mut Input<'_, '_>) -> io::Result<Node> {
        let graph = &*self.graph;
        Ok(match opcode {
            NONE => Node::None,
            NEWTRUE | NEWFALSE => Node::Bool(opcode == NEWTRUE),
            INT | LONG => input::decimal(&input.word(graph)?, graph)?,
            BININT => Node::Int(i32::from_le_bytes(input.array()?).into()),
            BININT1 => Node::Int(input.unsigned::<1>()? as i64),
            BININT2 => Node::Int(input.unsigned::<2>()? as i64),
            LONG1 => input::integer(input.counted::<1>(graph)?),
            LONG4 => input::integer(input.counted::<4>(graph)?),
            FLOAT => Node::Float(input.parsed(graph)?),
            BINFLOAT => Node::Float(f64::from_be_bytes(input.array()?)),

            UNICODE => input::escaped_text(&input.line(graph)?)?,
            SHORT_BINUNICODE => input::text(input.counted::<1>(graph)?),
            BINUNICODE => input::text(input.counted::<4>(graph)?),
            BINUNICODE8 => input::text(input.counted::<8>(graph)?),
            SHORT_BINSTRING => input::text_or_bytes(input.counted::<1>(graph)?),
            BINSTRING => input::text_or_bytes(input.counted::<4>(graph)?),
            SHORT_BINBYTES => Node::Bytes(input.counted::<1>(graph)?.into()),
            BINBYTES => Node::Bytes(input.counted::<4>(graph)?.into()),
            BINBYTES8 | BYTEARRAY8 => Node::Bytes(input.counted::<8>(graph)?.into()),

            EMPTY_TUPLE => Node::Tuple(Vec::new()),
            TUPLE1 | TUPLE2 | TUPLE3 => Node::Tuple(self.pop_some((opcode - TUPLE1 + 1).into())?),
            TUPLE => Node::Tuple(self.pop_to_mark()?),
            EMPTY_LIST => Node::List(Vec::new()),
            LIST => Node::List(self.pop_to_mark()?),
            EMPTY_SET => Node::Set(Vec::new()),
            FROZENSET => Node::Set(self.pop_to_mark()?),
            EMPTY_DICT => Node::Dict(Vec::new()),
            DICT => Node::Dict(pairs(&self.pop_to_mark()?)?.to_vec()),

            GLOBAL => global(&input.word(graph)?, &input.word(graph)?),
            STACK_GLOBAL => {
                let (name, module) = (self.pop()?, self.pop()?);
                match (self.graph.text(module)?, self.graph.text(name)?) {
                    (Some(module), Some(name)) => global(module, name),
                    _ => return Err(invalid("the pickle names a class by what is not a string")),
                }
            }
            REDUCE | NEWOBJ | NEWOBJ_EX => {
                let kwargs = (opcode == NEWOBJ_EX).then(|| self.pop()).transpose()?;
                let (args, callee) = (self.pop()?, self.pop()?);
                self.call(callee, args, kwargs)?
            }
            OBJ => {
                let items = self.pop_to_mark()?;
                let (&callee, args) = items.split_first().ok_or_else(underflow)?;
                let args = self.add(Node::Tuple(args.to_vec()));
                self.call(callee, args, None)?
            }
            PERSID => {
                let key = Node::Str(input.word(graph)?.into());
                Node::Persistent(self.add(key))
            }
            BINPERSID => Node::Persistent(self.pop()?),

            STRING | INST | EXT1 | EXT2 | EXT4 | NEXT_BUFFER | READONLY_BUFFER => {
                return Err(unsupported(format_args!("pickle opcode {opcode:#04x} is not read")));
            }
            _ => return Err(invalid(format_args!("{opcode:#04x} is not a pickle opcode"))),
        })
    }

    fn add(&mut self, node: Node) -> Id {
        self.graph.nodes.push(node);
        Id(self.graph.nodes.len() as u32 - 1)
    }

    fn call(&self, callee: Id, args: Id, kwargs: Option<Id>) -> io::Result<Node> {
        self.graph.spend(size_of::<Call>().div_ceil(BYTES_PER_STEP))?;
        let (items, pairs) = (Vec::new(), Vec::new());
        Ok(Node::Call(Box::new(Call { callee, args, kwargs, state: None, items, pairs })))
    }

    /// The part of the stack above the last mark.
    fn frame(&self) -> &[Id] {
        &self.stack[self.marks.last().copied().unwrap_or(0)..]
    }

    fn top(&self) -> io::Result<Id> {
        self.frame().last().copied().ok_or_else(underflow)
    }

    fn top_node(&mut self) -> io::Result<&mut Node> {
        let Id(index) = self.top()?;
        Ok(&mut self.graph.nodes[index as usize])
    }

    fn pop(&mut self) -> io::Result<Id> {
        self.top().inspect(|_| _ = self.stack.pop())
    }

    fn pop_some(&mut self, count: usize) -> io::Result<Vec<Id>> {
        if self.frame().len() < count {
            return Err(underflow());
        }
        Ok(self.stack.split_off(self.stack.len() - count))
    }

    fn pop_to_mark(&mut self) -> io::Result<Vec<Id>> {
        let mark = self.marks.pop().ok_or_else(underflow)?;
        Ok(self.stack.split_off(mark))
    }

    fn put(&mut self, slot: u64) -> io::Result<()> {
        self.top().map(|top| _ = self.memo.insert(slot, top))
    }

    fn recall(&mut self, slot: u64) -> io::Result<()> {
        let id = self.memo.get(&slot).ok_or_else(|| invalid("the pickle recalls an unknown value"));
        id.map(|&id| self.stack.push(id))
    }

    fn append(&mut self, more: Vec<Id>) -> io::Result<()> {
        match self.top_node()? {
            Node::List(items) | Node::Set(items) => items.extend(more),
            Node::Call(call) => call.items.extend(more),
            _ => return Err(invalid("the pickle appends to what is not a list")),
        }
        Ok(())
    }

    fn set_items(&mut self, more: &[Id]) -> io::Result<()> {
        match self.top_node()? {
            Node::Dict(entries) => entries.extend(pairs(more)?),
            Node::Call(call) => call.pairs.extend(pairs(more)?),
            _ => return Err(invalid("the pickle sets an item of what is not a dict")),
        }
        Ok(())
    }
}

fn global(module: &str, name: &str) -> Node {
    let module = MODULES.iter().find(|(old, _)| *old == module).map_or(module, |(_, new)| new);
    Node::Global(format!("{module}.{name}").into())
}

fn pairs(items: &[Id]) -> io::Result<&[[Id; 2]]> {
    match items.as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(invalid("the pickle has a key with no value")),
    }
}

fn underflow() -> io::Error {
    invalid("the pickle takes more from its stack than it has put there")
}
