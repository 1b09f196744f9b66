"""Digits as users meet them: written or printed, in any ink, among words, rules and photographs."""
