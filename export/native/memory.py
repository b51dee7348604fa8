from .lowering.memory import Buffer, plan_arena  # noqa: F401
