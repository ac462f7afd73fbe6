"""Knowing other packages' classes by name, so that none of them is imported."""

Names = frozenset[tuple[str, str]]
"""Classes, each as its top package and its name."""

CONTEXTS: Names = frozenset(
    {
        ("agents", "RunContextWrapper"),
        ("fastmcp", "Context"),
        ("langchain_core", "BaseCallbackManager"),
        ("langchain_core", "BaseRunManager"),
        ("langchain_core", "InjectedToolArg"),
        ("langchain_core", "RunnableConfig"),
        ("langchain_core", "_DirectlyInjectedToolArg"),
        ("langgraph", "BaseStore"),
        ("langgraph", "Runtime"),
        ("mcp", "Context"),
        ("mcp", "ServerRequestContext"),
        ("pydantic_ai", "RunContext"),
    }
)
"""What a framework hands to a tool beside the model's arguments, and what marks such a one."""

SECRETS: Names = frozenset(("pydantic", name) for name in ("Secret", "SecretBytes", "SecretStr"))
MODELS: Names = frozenset({("pydantic", "BaseModel")})
ROOT_MODELS: Names = frozenset({("pydantic", "RootModel")})
URLS: Names = frozenset(
    {
        ("httpx", "URL"),
        ("httpx2", "URL"),
        ("pydantic", "_BaseMultiHostUrl"),
        ("pydantic", "_BaseUrl"),
        ("pydantic_core", "MultiHostUrl"),
        ("pydantic_core", "Url"),
        ("yarl", "URL"),
    }
)


def descends(kind: object, names: Names) -> bool:
    """Whether `kind` is one of these classes, or derives from one."""
    bases = kind.__mro__ if isinstance(kind, type) else ()
    return any((str(base.__module__).partition(".")[0], base.__name__) in names for base in bases)
