// The compiler wrapper, whose code is in the library: see src/hipcc.

int hipRtCompilerMain(void);

int main(void) { return hipRtCompilerMain(); }
