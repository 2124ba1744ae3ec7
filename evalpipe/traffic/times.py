"""Reads times as logs and spreadsheets spell them. 01/02/2024 needs other dates in its file to show the order."""

from evalpipe.store.engine import Connection

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S %Z", " %H:%M:%S %z", " %I:%M %p", " %I:%M:%S %p")
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%Y.%m.%d")
_WEEKDAY = "(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_GAP = r",?[\s\x{202f}]+(at )?"
_NUMERIC = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)"

_UNREADABLE = "its time is not a date or an epoch number"
_AMBIGUOUS = (
    "its date could have the day or the month first, and no other date in the file shows which (write the field as "
    "strptime(column, ''%d/%m/%Y %H:%M''), or export ISO dates)"
)


def define_times(connection: Connection) -> None:
    """Define the macro `plain_time`, for ISO 8601 and numbers. It is NULL for what `settle_times` has to look at."""
    connection.execute(r"""
        create or replace temp macro numbered_time(number) as case
            when number between 19000101000000 and 21001231235959
                then try_strptime(number::bigint::varchar, '%Y%m%d%H%M%S')::timestamptz
            -- An epoch number's size gives its unit, for any date from 1973 on.
            when number >= 1e17 then try(to_timestamp(number / 1e9))
            when number >= 1e14 then to_timestamp(number / 1e6)
            when number >= 1e11 then to_timestamp(number / 1e3)
            when number between 19000101 and 29991231
                then try_strptime(number::bigint::varchar, '%Y%m%d')::timestamptz
            -- A spreadsheet counts days. These are the years 2000 to 2049.
            when number between 36526 and 54789 then to_timestamp(round((number - 25569) * 86400))
            when number >= 0 then to_timestamp(number)
        end;
        create or replace temp macro plain_time(text) as case
            when regexp_matches(text, '^\d{4}[-/]') then try(text::timestamptz)
            else numbered_time(try_cast(text as double))
        end
    """)


def settle_times(connection: Connection, table: str) -> None:
    """Give each row that has only `time_text` its `timestamp`, or else a `fault`."""
    unread = 'time_text is not null and "timestamp" is null and fault is null'
    if not connection.execute(f"select 1 from {table} where {unread} limit 1").fetchall():
        return
    formats = [day + clock for day in _NAMED for clock in _CLOCKS]
    connection.execute(rf"""
        create or replace temp macro spelled_time(text) as coalesce(
            case when not regexp_matches(text, '(?i)[ap]m$') then plain_time(text) end,
            try(strptime(text, {formats})::timestamptz)
        );
        create or replace temp table readings as
        with tidied as (
            select distinct file, time_text,
                   regexp_replace(regexp_replace(time_text, '{_WEEKDAY}', ''), '{_GAP}', ' ', 'g') as text
            from {table} where {unread}
        ),
        split as (
            select *, regexp_extract(text, '{_NUMERIC}', ['a', 'b', 'year', 'clock']) as part,
                   lpad(part['year'], 4, '20') as year
            from tidied
        )
        select file, time_text,
               spelled_time(if(part.a = '', text, concat_ws('-', year, part.b, part.a) || part.clock)) as day_first,
               case when part.a = '' or regexp_matches(text, '^\d+\.') then day_first
                    else spelled_time(concat_ws('-', year, part.a, part.b) || part.clock) end as month_first
        from split;

        update {table} set
            "timestamp" = moment,
            fault = case when moment is not null then null
                         when day_first is null then '{_UNREADABLE}' else '{_AMBIGUOUS}' end
        from (
            select file as in_file, time_text as written, day_first,
                   bool_or(day_first is not null and month_first is null) over (partition by file) as by_day,
                   bool_or(day_first is null and month_first is not null) over (partition by file) as by_month,
                   case when coalesce(day_first = month_first, true) then coalesce(day_first, month_first)
                        when by_day != by_month then if(by_day, day_first, month_first) end as moment
            from readings
        )
        where file = in_file and time_text = written and {unread};
        drop table readings
    """)
