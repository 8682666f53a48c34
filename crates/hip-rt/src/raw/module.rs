//! Handles for modules and their kernels.

use super::{
    Core,
    loaded::{Kernel, Module},
};
use crate::{
    base::{FunctionHandle, Id, ModuleHandle},
    compile::Object,
    error::{Result, error},
};

impl Core {
    /// Loads a compiled object on the current device.
    #[doc(alias = "hipModuleLoadData")]
    pub fn module_load(&self, object: &Object) -> Result<ModuleHandle> {
        let (id, module) = (Id::next(), Module::load(self, self.device(), object)?);
        self.lock()?.modules.insert(id, module.clone());
        Ok(ModuleHandle(id))
    }

    /// Unloads a module, once the work and graphs that use it are gone.
    #[doc(alias = "hipModuleUnload")]
    pub fn module_unload(&self, module: ModuleHandle) -> Result<()> {
        // This reference outlives the lock, so the ones below are not the last.
        let _module = self.module(module)?;
        let mut state = self.lock()?;
        state.modules.remove(&module.0);
        state.functions.retain(|_, (owner, _)| *owner != module.0);
        Ok(())
    }

    /// The module that a handle names.
    pub fn module(&self, module: ModuleHandle) -> Result<Module> {
        let found = self.lock()?.modules.get(&module.0).cloned();
        found.ok_or_else(|| error!(InvalidHandle, "module {} is not loaded", module.0))
    }

    /// A handle for a module's kernel, the same each time. It dies with the module.
    #[doc(alias = "hipModuleGetFunction")]
    pub fn module_function(&self, module: ModuleHandle, name: &str) -> Result<FunctionHandle> {
        let kernel = self.module(module)?.kernel(name)?;
        let mut state = self.lock()?;
        let same = |(_, (owner, known)): &(&Id, &(Id, Kernel))| {
            *owner == module.0 && known.name() == kernel.name()
        };
        let id = state.functions.iter().find(same).map_or_else(Id::next, |(&id, _)| id);
        if state.modules.contains_key(&module.0) {
            state.functions.entry(id).or_insert_with(|| (module.0, kernel.clone()));
        }
        Ok(FunctionHandle(id))
    }

    /// The kernel that a handle names.
    pub fn function(&self, function: FunctionHandle) -> Result<Kernel> {
        let found = self.lock()?.functions.get(&function.0).map(|(_, kernel)| kernel.clone());
        found.ok_or_else(|| error!(InvalidHandle, "function {} is not loaded", function.0))
    }
}
