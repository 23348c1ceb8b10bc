"""Proposes the rules that gold obeys, and that random answers under the rules so far do not."""
