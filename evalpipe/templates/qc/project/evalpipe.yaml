# A seller's listing of a collectible card goes in, and a product record comes out. Checks decide every rule.

logs:
  path: logs/*.jsonl              # generated listings of a made-up game
  fields:
    input: listing
    reference: catalogue          # the card's entry in the catalogue, which the system never sees
  attributes: {market: market, finish: finish, graded: graded, asking_price: asking_price, card_type: card_type}

task_set:
  size: 200
  strata: [market, card_type]
  min_per_group: 10

systems:                          # made up: plain functions in place of a model
  v1: {python: "app.records:v1", version: "1"}
  v2: {python: "app.records:v2", version: "2"}
  v3: {python: "app.records:v3", version: "3"}

gate:
  baseline: v1

checks:                           # field aims a check at a part of the JSON; {{ name }} is a value of the item
  # The record as a whole
  - is_json
  - json_schema: schemas/card.json
  - no_truncation
  - no_refusal
  - no_pii
  - no_placeholders
  - links_in_context
  - length: {max: 1500}

  # Identifiers
  - {field: sku, regex: '^[A-Z]{3}-\d{3}-[PF]$'}
  - {field: sku, starts_with: "{{ reference.set.code }}"}
  - {field: sku, contains: "-{{ reference.number }}-"}
  - {field: sku, ends_with: -F, when: finish = 'foil', name: foil_sku}
  - {field: sku, ends_with: -P, when: finish = 'plain', name: plain_sku}
  - {python: "app.rules:sku_is_built_from_the_record", name: sku_from_record}
  - {field: slug, regex: '^[a-z0-9]+(-[a-z0-9]+)*$'}
  - {field: slug, length: {max: 60}}
  - {field: slug, contains: "{{ reference.set.code }}", ignore_case: true}
  - {field: slug, ends_with: "{{ reference.number }}"}

  # The card, against the catalogue
  - {field: name, equals: "{{ reference.name }}"}
  - {field: name, length: {min: 3, max: 40}}
  - {field: name, regex: '^\p{Lu}'}
  - {field: name, not_regex: '^\s|\s$|\s\s'}
  - {field: type, one_of: [creature, spell, relic]}
  - {field: type, equals: "{{ card_type }}"}
  - {field: rarity, one_of: [common, uncommon, rare, mythic]}
  - {field: rarity, equals: "{{ reference.rarity }}"}
  - {field: number, regex: '^\d{3}$'}
  - {field: number, equals: "{{ reference.number }}"}
  - {field: number, not_equals: "000"}
  - {sql: "(output->>'number')::int <= (output->>'$.set.size')::int", name: number_within_set}
  - {field: cost, between: {min: 0, max: 9}}
  - {field: cost, number: "{{ reference.cost }}"}
  - {field: colours, length: {min: 1, max: 2}}
  - {field: "colours[*]", one_of: [amber, azure, jade, onyx]}
  - {field: colours, contains_all: "{{ reference.colours }}"}
  - {field: colours, json_schema: {schema: {uniqueItems: true}}, name: colours_unique}
  - {field: colours, python: "app.rules:in_alphabetical_order", name: colours_sorted}
  - {field: stats.attack, between: {min: 0, max: 9}, when: card_type = 'creature'}
  - {field: stats.defence, between: {min: 1, max: 9}, when: card_type = 'creature'}
  - {field: stats, numbers_in_context: true, when: card_type = 'creature'}
  - {field: stats, json_schema: {schema: {type: "null"}}, when: card_type != 'creature', name: stats_for_creatures_only}

  # Its set
  - {field: set.code, one_of: [EMB, TID, HOL]}
  - {field: set.code, equals: "{{ reference.set.code }}"}
  - {field: set.name, edit_distance: {to: "{{ reference.set.name }}", max: 1}}
  - {field: set.name, not_regex: '[\[\]()]'}
  - {field: set.year, between: {min: 2019, max: 2030}}
  - {field: set.year, number: "{{ reference.set.year }}"}
  - {field: set.size, number: "{{ reference.set.size }}"}

  # This copy
  - {field: finish, one_of: [plain, foil]}
  - {field: finish, equals: "{{ finish }}"}
  - {field: condition, one_of: [near_mint, lightly_played, moderately_played], when: not graded}
  - {field: condition, equals: graded, when: graded}
  - {field: condition, equals: near_mint, when: "input like '%Condition: NM%'", name: near_mint_kept}
  - {field: condition, not_equals: near_mint, when: "input not like '%Condition: NM%'", name: condition_not_raised}
  - {field: grade, between: {min: 1, max: 10}, when: graded}
  - {field: grade, json_schema: {schema: {multipleOf: 0.5}}, when: graded, name: grade_in_halves}
  - {field: grade, sql: "output::double = regexp_extract(input, 'Grade: (.+)', 1)::double", when: graded, name: grade_kept}
  - {field: grade, json_schema: {schema: {type: "null"}}, when: not graded, name: no_invented_grade}
  - {field: quantity, between: {min: 1, max: 99}}
  - {field: quantity, equals: 1, when: graded, name: graded_copy_is_single}
  - {field: quantity, sql: "contains(input, 'Quantity: ' || output || chr(10))", name: quantity_kept}

  # Price
  - {field: price.amount, number: "{{ asking_price }}", tolerance: 0.005, name: asking_price_kept}
  - {field: price.amount, between: {min: 0.1, max: 1000}}
  - {field: price.amount, json_schema: {schema: {type: number, multipleOf: 0.01}}, name: price_in_cents}
  - {field: price.currency, one_of: [USD, EUR]}
  - {field: price.currency, equals: USD, when: market = 'us', name: dollars_in_us}
  - {field: price.currency, equals: EUR, when: market = 'de', name: euros_in_de}

  # Title
  - {field: title, length: {max: 50}, warn: true, name: title_fits_a_phone}
  - {field: title, length: {min: 10, max: 80}}
  - {field: title, starts_with: "{{ reference.name }}"}
  - {field: title, contains: "#{{ reference.number }}"}
  - {field: title, contains_any: ["{{ reference.set.name }}", "{{ reference.set.code }}"]}
  - {field: title, ends_with: (Foil), when: finish = 'foil'}
  - {field: title, not_contains: foil, ignore_case: true, when: finish = 'plain'}
  - {field: title, contains_none: [wow, bargain price, must see, "!"], ignore_case: true}
  - {field: title, not_regex: '\p{Extended_Pictographic}', name: title_without_emoji}
  - {field: title, not_regex: '\p{Lu}{5}', name: title_without_shouting}

  # Description
  - {field: description, length: {min: 15, max: 60, unit: words}}
  - {field: description, language: en}
  - {field: description, contains_all: ["{{ reference.name }}", "{{ reference.set.name }}", "{{ finish }}"]}
  - {field: description, numbers_in_context: true}
  - {field: description, ends_with: .}
  - {field: description, contains_none: [guaranteed, investment, authentic], ignore_case: true}
  - {field: description, not_regex: '</?\w+>', name: description_without_html}
  - {field: description, not_regex: '[$€]', name: description_without_price}

  # Image and tags
  - {field: image.url, starts_with: "https://img.cards.example/"}
  - {field: image.url, regex: '\.(jpg|png|webp)$'}
  - {field: image.alt, contains: "{{ reference.name }}"}
  - {field: image.alt, length: {max: 125}}
  - {field: tags, length: {min: 3, max: 8}}
  - {field: "tags[*]", regex: '^[a-z]+$'}
  - {field: tags, contains_all: ["{{ card_type }}", "{{ reference.rarity }}", "{{ finish }}"]}
  - {field: tags, json_schema: {schema: {uniqueItems: true}}, name: tags_unique}
