"""Fails unless docs/operators.md has each operator of ONNX Runtime's CPU provider, as supported or with a reason."""

import re
import sys
from pathlib import Path

from onnxruntime.capi._pybind_state import get_all_opkernel_def

page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
*_, standard, tabular, contributed, refused = page.split("\n## ")
tables = {"": standard, "ai.onnx.ml": tabular, "com.microsoft": contributed}
listed = {(domain, name) for domain, table in tables.items() for name in re.findall(r"^\| (\w+) ", table, re.M)}
for domain, names in re.findall(r"^\| ([\w.]+) \| (.+?) \|", refused, re.M):
    listed |= {("" if domain == "ai.onnx" else domain, name) for name in names.split(", ")}
kernels = {(it.domain, it.op_name) for it in get_all_opkernel_def() if it.provider == "CPUExecutionProvider"}
if missing := kernels - listed:
    sys.exit(f"these need a rule, or a line in onnx-ir/src/registry/refused.rs: {sorted(missing)}")
