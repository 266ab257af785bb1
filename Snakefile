"""The rules come from the installed package. Rules of your own go at the end."""

from lengthgen.workflow import RULES


include: RULES


rule all:
    input:
        rules.figures.input,
