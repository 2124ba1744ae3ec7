"""Works out attributes from a request's input and context, each only when it is asked for."""

from evalpipe.traffic.passages import TEXT_KEYS

_USER_TURNS = """
    case when regexp_matches(input, '^\\s*\\[\\s*\\{')
        then list_filter(try(json_extract(input, '$[*]')), lambda turn: (turn ->> 'role') = 'user')
    end
"""
_LAST_TURN = f"({_USER_TURNS})[-1]"
_LAST_WORDS = f"left(coalesce(exchange.last_words, {_LAST_TURN} ->> 'content', input), 400)"
_BLANK = r'(?:[\s\pZ\p{Cf}"\x27\[\]{},]|null|\\[nrt])*'
_PASSAGES = "try(json_extract(if(regexp_matches(context, '^\\s*\\{'), '[' || context || ']', context), '$[*]'))"
_TEXTS = ", ".join(f"passage ->> '{key}'" for key in TEXT_KEYS)
DERIVED = {
    "turns": f"greatest(coalesce(exchange.user_turns, len({_USER_TURNS}), 1), 1)",
    "retrieval_hit": f"""(
        not regexp_full_match(coalesce(context, ''), '{_BLANK}') and not coalesce(list_bool_and(list_transform(
            {_PASSAGES}, lambda passage: regexp_full_match(coalesce({_TEXTS}, passage ->> '$', ''), '{_BLANK}')
        )), false)
    )""",
    "detected_language": f"language_of({_LAST_WORDS})",
    "step": "null",
}
"""Each attribute is given as SQL over the fields of a row. A row has no `step` until it is split."""
BY_STEP = {"step": "name", "turns": "user_turns", "detected_language": "language"}
"""Where a row is split into steps, these attributes come from that field of each step."""
