//! Reads a module's directives and variables.

mod body;
mod instruction;
mod meeting;
mod operand;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;

use self::body::Body;
use self::tokens::Tokens;
use crate::error::{ensure, error};
use crate::memory::write_bits;
use crate::program::{DYNAMIC_SHARED, Layout, Space};
use crate::types::Type;
use crate::{Memory, Module, Result};

/// What a name stands for.
#[derive(Clone, Copy)]
enum Symbol {
    Register(Type),
    Variable(Space, u64),
    Param { offset: usize, size: usize },
}

type Names<'a> = HashMap<&'a str, Symbol>;

impl Module {
    /// Decodes PTX, and allocates its global variables. The error names the line of anything it does not accept.
    pub fn load(text: &str, memory: &Arc<Memory>) -> Result<Self> {
        let mut module = Self {
            memory: Arc::clone(memory),
            kernels: Vec::new(),
            globals: Vec::new(),
            constants: Layout::default(),
            constant_bytes: Vec::new(),
        };
        let mut tokens = Tokens::new(text);
        module.read(&mut tokens).map_err(|error| error.at(format_args!("line {}", tokens.line)))?;
        Ok(module)
    }

    fn read(&mut self, tokens: &mut Tokens<'_>) -> Result<()> {
        for directive in [".version", ".target"] {
            tokens.expect(directive)?;
            tokens.take();
        }
        tokens.expect(".address_size")?;
        tokens.expect("64")?;
        let mut names = Names::new();
        loop {
            tokens.eat(".visible");
            match tokens.take() {
                "" => return Ok(()),
                ".entry" => self.kernels.push(Body::read(tokens, &names)?),
                ".global" => self.read_variable(tokens, Space::Global, &mut names)?,
                ".const" => self.read_variable(tokens, Space::Const, &mut names)?,
                ".extern" => {
                    tokens.expect(".shared")?;
                    let Declaration { name, align, size, .. } = Declaration::read(tokens)?;
                    ensure!(size.is_none() && align <= 16, InvalidPtx, "`{name}` has a size, or is aligned past 16");
                    tokens.expect(";")?;
                    declare(&mut names, name, Symbol::Variable(Space::Shared, DYNAMIC_SHARED))?;
                }
                ".file" => {
                    tokens.count()?;
                    tokens.take();
                }
                other => return Err(error!(InvalidPtx, "unknown directive `{other}`")),
            }
        }
    }

    fn read_variable<'a>(&mut self, tokens: &mut Tokens<'a>, space: Space, names: &mut Names<'a>) -> Result<()> {
        let Declaration { name, ty, align, size } = Declaration::read(tokens)?;
        let mut values = Vec::new();
        if tokens.eat("=") {
            let braced = tokens.eat("{");
            values = tokens.list(|tokens| tokens.literal(ty))?;
            if braced {
                tokens.expect("}")?;
            }
        }
        tokens.expect(";")?;
        let size = size.unwrap_or(values.len() * ty.bytes());
        ensure!(values.len() * ty.bytes() <= size, InvalidPtx, "`{name}` has too many initial values");
        // What the initialiser leaves out is zero.
        let mut bytes = vec![0; size];
        bytes.chunks_mut(ty.bytes()).zip(values).for_each(|(bytes, value)| write_bits(bytes, value));
        let address = if space == Space::Const {
            self.constant_bytes.extend(bytes);
            self.constants.add(size, align)
        } else {
            let address = self.memory.allocate(size)?;
            self.globals.push(address);
            self.memory.with_bytes(address, size, |fresh| fresh.copy_from_slice(&bytes))?;
            address
        };
        declare(names, name, Symbol::Variable(space, address))
    }
}

fn declare<'a>(names: &mut Names<'a>, name: &'a str, symbol: Symbol) -> Result<()> {
    ensure!(names.insert(name, symbol).is_none(), InvalidPtx, "`{name}` is declared twice");
    Ok(())
}

/// A variable or a parameter, from after its state space.
struct Declaration<'a> {
    name: &'a str,
    ty: Type,
    align: usize,
    /// In bytes. `None` leaves it to the initialiser.
    size: Option<usize>,
}

impl<'a> Declaration<'a> {
    fn read(tokens: &mut Tokens<'a>) -> Result<Self> {
        let align = if tokens.eat(".align") { Some(tokens.count()? as usize) } else { None };
        let ty = tokens.ty()?;
        let align = align.unwrap_or(ty.bytes());
        ensure!(ty != Type::PRED && align.is_power_of_two(), InvalidPtx, "no {ty} in memory is aligned to {align}");
        // A pointer parameter may describe what it points to, which is only a hint.
        if tokens.eat(".ptr") {
            tokens.eat(".global");
            if tokens.eat(".align") {
                tokens.count()?;
            }
        }
        let name = tokens.name()?;
        let mut size = Some(ty.bytes());
        if tokens.eat("[") {
            size = if tokens.peek() == "]" { None } else { Some(tokens.count()? as usize * ty.bytes()) };
            tokens.expect("]")?;
        }
        Ok(Self { name, ty, align, size })
    }

    fn stated_size(&self) -> Result<usize> {
        self.size.ok_or_else(|| error!(InvalidPtx, "`{}` has no size", self.name))
    }
}
