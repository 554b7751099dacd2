"""Fatebook's export. Each option of a multiple-choice question is a question of yes or no."""

from foreseal.read.layouts import Layout

LAYOUTS = [
    Layout(
        ["Question title", "Forecast created by", "Forecast (scale = 0-1)"],
        {
            "question": ["Question title", "Multiple choice option", "Question created at"],
            "forecaster": "Forecast created by",
            "p": "Forecast (scale = 0-1)",
            "asked_at": "Forecast created at",
            "resolves_by": "Question resolve by",
            "resolved_at": ["Resolved at", "Question resolved at"],
            "outcome": ["Resolution", "Question resolution"],
        },
    )
]
