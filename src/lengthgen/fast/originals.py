"""The source in `model/` that each stand-in was written for.

A comparison on samples can miss an edit that acts only on rare inputs, or late in training.
"""

import ast

from lengthgen.store.ledger import PACKAGE, key, mathematics, syntax_hash

MATHEMATICS = "b875781bcf6f1cc2"  # of training, as the ledger names it
ORIGINALS = {  # operation: its file, the functions that its stand-in replaces, and their hash
    "attention": ("attention.py", ("Attention.forward", "rotate", "causal"), "7b90f38e15a68c6d"),
    "RMSNorm": ("llama.py", ("RMSNorm.forward",), "9e03628823348b14"),
    "SwiGLU": ("llama.py", ("SwiGLU.forward",), "c234808b2b5c1ca1"),
    "the projection": ("llama.py", ("Block.project",), "3a056682d2843b1c"),
    "the first projection": ("llama.py", ("Block.project",), "3a056682d2843b1c"),
    "the MLP": ("llama.py", ("Block.finish",), "a6c3f0930b1fe059"),
    "the embedding": ("llama.py", ("Llama.embed",), "0282105b3b25f3fb"),
}


def is_edited(operation: str) -> bool:
    """Unless `lengthgen certify` has shown that the mathematics is the same."""
    file, names, original = ORIGINALS[operation]
    return mathematics("training") != MATHEMATICS and functions_hash(file, names) != original


def functions_hash(file: str, names: tuple[str, ...]) -> str:
    functions: dict[str, str] = {}
    for node in ast.parse((PACKAGE / "model" / file).read_bytes()).body:
        owner, parts = (
            (f"{node.name}.", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        )
        functions |= {
            owner + f.name: ast.unparse(f) for f in parts if isinstance(f, ast.FunctionDef)
        }
    return key([syntax_hash(functions.get(name, "").encode()) for name in names])
