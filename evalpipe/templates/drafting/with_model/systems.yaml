systems:                          # one model, four prompts
  v1: {model: MODEL, prompt: prompts/v1.txt}
  v2: {model: MODEL, prompt: prompts/v2.txt}
  v3: {model: MODEL, prompt: prompts/v3.txt}
  v4: {model: MODEL, prompt: prompts/v4.txt}

judges:                           # for a real release, choose another model than the one being judged
  reader: {model: MODEL}

gate:
  baseline: v1
  require_qualified_judge: false  # there are no human labels here. Leave it on for a real release
