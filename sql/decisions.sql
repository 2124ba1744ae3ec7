-- One row per verdict, though two machines may have reached it at once.
select
    decision_id, decided_at, verdict, set_version, set_digest, candidate, candidate_id, baseline, baseline_id, judge,
    judge_version, policy, tag, question, settled, decision, grounds
from stored.decisions
qualify row_number() over (partition by decision_id order by decided_at) = 1
order by decided_at
