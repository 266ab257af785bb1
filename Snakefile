"""The rules come from the installed package. Rules of your own go below the `include`."""

from lengthgen.workflow import RULES


include: RULES
