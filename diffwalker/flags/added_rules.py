"""The rules for text that raises a flag when it is added. Those for secrets are in `secrets.py`."""

from diffwalker.flags.rule import CODE, Rule

_SKIPPED = "Test skipped with `{}`"
_SILENCED = "Check silenced with `{}`"
_SWALLOWED = "Error caught and dropped"
_MAY_FAIL = "Allowed to fail with `{}`"
_UNVERIFIED = "Certificate checking switched off with `{}`"

# fmt: off
SKIPS = (
    Rule("test", _SKIPPED, "python",
         r"\b(pytest\.(mark\.(skip|skipif|xfail)|skip|xfail)|unittest\.(skip\w*|expectedFailure)|self\.skipTest)\b"
         r"|@(skip|skipIf|skipUnless|expectedFailure|mark\.(skip|skipif|xfail))\b",
         ("a.py: @pytest.mark.skip(reason='slow')", "a.py: self.skipTest('later')", "a.py: @unittest.skipIf(CI, 'x')"),
         ("a.py: reader.skip(3)", "a.py: # pytest.skip() would hide it")),
    Rule("test", _SKIPPED, "javascript",
         r"\b(it|test|describe|suite|context)(\.\w+)?\.(skip|skipIf|fixme|failing|fails)\b"
         r"|(?<![\w.])(x(it|test|describe)|this\.skip)(?=\()",
         ("a.js: it.skip('adds', f)", "a.ts: xdescribe('cart', f)", "a.js: this.skip()"),
         ("a.js: query.skip(10)", "a.js: process.exit(1)")),
    Rule("test", _SKIPPED, "go", r"\b(t|b|tb|T\(\))\.Skip(f|Now)?(?=\()",
         ('a_test.go: t.Skipf("no %s", tool)',), ("a_test.go: reader.Skip(1)",), where="tests"),
    Rule("test", _SKIPPED, "rust", r"#\[ignore\b", ("a.rs: #[ignore]",)),
    Rule("test", _SKIPPED, "java", r"@(Disabled\w*|Ignore)\b|\benabled ?= ?false(?=[,)])|\bassumeTrue\(false\)",
         ('ATest.java: @Disabled("slow")', "ATest.kt: @Ignore"), ("Entity.kt: @Ignore",), where="tests"),
    Rule("test", _SKIPPED, "csharp", r"(?<=[(, ])Skip(?= ?= ?\")|(?<=[\[ ])Ignore(?=[(\]])|\bAssert\.(Ignore|Skip)\b",
         ('ATests.cs: [Theory(Skip = "slow")]', 'ATests.cs: [Ignore("slow")]'), where="tests"),
    Rule("test", _SKIPPED, "ruby javascript",
         r"^[ \t]*+(it|test|describe|context)[ (]\".{0,200}, (\{ )?"
         r"(?P<name>:(skip|pending)\b|(skip|pending): (true|\"))",
         ("a_spec.rb: it 'adds', :skip do", "a.test.js: test('adds', { skip: true }, f)"), where="tests"),
    Rule("test", _SKIPPED, "go", r"//go:build ignore\b", ("a_test.go: //go:build ignore",), view="comments",
         where="tests"),
    Rule("test", _SKIPPED, "ruby shell",
         r"^[ \t]*+(?P<name>skip|pending|xit|xspecify|xdescribe|xcontext|xscenario)(?=$|[ (](?! ?=))",
         ("a_spec.rb: pending 'later'", "a_test.rb: skip", "a.bats: skip"), ("a_test.rb: skip = 3",), where="tests"),
)

TEST = (
    Rule("test", "Test focused with `{}`, so the others do not run", "javascript ruby",
         r"\b(it|test|describe|suite|context)(\.\w+)?\.only\b|(?<![\w.])f(it|describe|context)(?=[( ]\")"
         r"|\bfocus: true(?= do)",
         ("a.test.js: test.only('adds', f)", "a_spec.rb: fit 'adds' do"), ("a.test.js: model.fit('x')",),
         where="tests"),
    Rule("test", "A failed assertion is caught and dropped", "python", r"\bexcept AssertionError:\s{1,200}pass\b",
         ("test_a.py: except AssertionError:\n    pass",), where="tests"),
    Rule("test", "Tests left out of the run with `{}`", "config ci shell python javascript",
         r"\b(pytest|addopts)\b.{0,200}? ?(?P<name>--ignore(-glob)?\b|--deselect|-k ['\"]not\b)"
         r"|\bcollect_ignore(_glob)?\b|\btestPathIgnorePatterns|--passWithNoTests|<skipTests>true",
         ("pytest.ini: addopts = --deselect test_a.py", "conftest.py: collect_ignore = ['test_a.py']"),
         view="uncommented"),
    Rule("test", "Test returns before it does anything", "python javascript go java csharp ruby",
         r"\b(def test|func Test|it\(|test\().{0,200}\n[ \t]*(?P<name>return);?[ \t]*$",
         ("test_a.py: def test_a():\n    return\n    assert f()",), ("a.test.js: it('a', () => {\n  return f()",),
         where="tests"),
)

SUPPRESSION = (
    Rule("suppression", _SILENCED, "python",
         r"# ?(?P<name>(ruff: ?|flake8: ?)?noqa|pylint: ?(disable|skip-file)|nosec)\b",
         ("a.py: import a  # noqa: F401",), ("a.py: s = '# noqa'",), view="comments"),
    # Tests pass wrong types and reach for private names on purpose.
    Rule("suppression", _SILENCED, "python javascript",
         r"(#|//|/\*) ?(?P<name>(type|pyright|ty|pyrefly): ?ignore|mypy: ?(ignore-errors|disable-error-code)"
         r"|@ts-(ignore|nocheck|expect-error))\b",
         ("a.py: f(1)  # type: ignore[arg-type]", "a.ts: // @ts-ignore"),
         ("a.ts: // We do not use @ts-ignore here.", "a.test.ts: // @ts-expect-error"),
         view="comments", where="outside tests"),
    Rule("suppression", _SILENCED, CODE,
         r"(//|/\*|#) ?(?P<name>(es|ox)lint-disable|tslint:disable|biome-ignore"
         r"|deno-lint-ignore|nolint|lint:ignore|#nosec|NOLINT|NOSONAR|nosemgrep|rubocop: ?(disable|todo)"
         r"|shellcheck disable|ReSharper disable|swiftlint:disable)",
         ("a.js: /* eslint-disable */", "a.go: f() //nolint:errcheck", "a.rb: # rubocop:disable Lint",
          "a.sh: # shellcheck disable=SC2086"),
         view="comments"),
    Rule("suppression", _SILENCED, "rust", r"#!?\[(allow|expect)\([\w:, ]{1,60}\)\]", ("a.rs: #[allow(dead_code)]",)),
    Rule("suppression", _SILENCED, "java csharp c",
         r"@(file:)?Suppress(Warnings|Lint|FBWarnings)?\b|#pragma warning disable|\bSuppressMessage(?=\()"
         r"|#nullable disable|#pragma (GCC|clang) diagnostic ignored",
         ('A.java: @SuppressWarnings("unchecked")', "A.cs: #pragma warning disable CA1000")),
    Rule("suppression", _SILENCED, "javascript", r"\bas any\b",
         ("a.ts: (user as any).name",), ("a.ts: // as fast as any",), where="outside tests"),
    Rule("suppression", "Check switched off with `{}`", "config",
         r"\"(strict|strictNullChecks|noImplicitAny|noEmitOnError)\": ?false|\bignore_errors ?= ?[Tt]rue"
         r"|<TreatWarningsAsErrors>false|^strict ?= ?[Ff]alse|<NoWarn>",
         ('tsconfig.json: "noImplicitAny": false', "mypy.ini: ignore_errors = True"),
         view="uncommented", where="outside tests"),
    Rule("suppression", "Check switched off with `{}`", "javascript config",
         r"['\"](@[\w-]{1,40}/|no-|[a-z-]{1,20}/)[\w/-]{1,80}['\"]: \[?['\"]off['\"]"
         r"|\bignore(BuildErrors|DuringBuilds): true",
         ("eslint.config.js: 'no-undef': 'off'", "next.config.js: ignoreBuildErrors: true"),
         ("a.js: autocomplete: 'off'",), view="uncommented", where="outside tests"),
    Rule("suppression", _SWALLOWED, "python",
         r"\bexcept( \(?(Base)?Exception\)?( as \w+)?)?:\s{1,200}(pass|\.\.\.|continue|return( None)?)[ \t]*$"
         r"|\bsuppress\((Base)?Exception\)",
         ("a.py: except Exception:\n    pass", "a.py: except: pass", "a.py: with suppress(Exception):"),
         ("a.py: except KeyError:\n    pass", "a.py: except Exception:\n    raise")),
    Rule("suppression", _SWALLOWED, "javascript java csharp c",
         r"\bcatch ?(\([^()\n]{0,100}\))?\s{0,80}\{\s{0,400}\}"
         r"|\.catch\((\(\w{0,20}\)|\w{1,20}) ?=> ?(\{ ?\}|null|undefined)\)",
         ("a.js: try { f() } catch {}", "A.cs: catch (Exception)\n{\n}", "a.ts: f().catch(() => null)"),
         ("a.js: try { f() } catch (e) { log(e) }",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "go", r"\bif err != nil \{\s{0,200}\}|^\t+_ = err$",
         ("a.go: if err != nil {\n}", "a.go: \t_ = err"), where="outside tests"),
    Rule("suppression", _SWALLOWED, "rust", r"\bErr\(_\w{0,20}\) => (\{\s{0,200}\}|\(\))",
         ("a.rs: Err(_) => {}",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "ruby",
         r"\brescue nil\b|\brescue( StandardError| Exception)?( => \w+)?\s{1,200}(nil\s{1,80})?end\b",
         ("a.rb: f rescue nil", "a.rb: rescue => error\nend"), ("a.rb: rescue IOError\nend",), where="outside tests"),
    Rule("suppression", _MAY_FAIL, "ci",
         r"\b(continue-on-error|allow_failure|continueOnError|soft_fail): true",
         (".github/workflows/a.yml: continue-on-error: true",), (".gitlab-ci.yml: allow_failure: false",)),
    Rule("suppression", "CI step switched off with `{}`", "ci", r"\bif: (\$\{\{ ?)?false\b( ?\}\})?",
         (".github/workflows/a.yml: if: false",)),
    Rule("suppression", _MAY_FAIL, "ci shell config",
         r"\b(pytest|jest|vitest|rspec|mypy|ruff|tsc|eslint|clippy|rubocop|shellcheck"
         r"|(make|npm|pnpm|yarn|run|go|cargo|dotnet|gradlew|mvn|rake) (test|lint|check|vet|audit|verify))\b"
         r"[^|\n]{0,200}(?P<name>\|\| (true|:|exit 0|echo(?![^\n]{0,200}exit))|--exit-zero)",
         ("a.sh: go test ./... || true", 'package.json: "lint": "eslint . || exit 0"'), ("a.sh: rm old || true",),
         view="uncommented"),
)

GUARD = (
    Rule("guard", _UNVERIFIED, CODE,
         r"\b(verify|verify_ssl|verify_certs|check_hostname) ?= ?False|(?<=[^=!]= )ssl\.CERT_NONE"
         r"|\b_create_unverified_context|\b(rejectUnauthorized|strictSSL): ?false|\bInsecureSkipVerify(:| =) +true"
         r"|\bdanger_accept_invalid_\w+\(true\)|\bNoopHostnameVerifier(?=[.(])|\bALLOW_ALL_HOSTNAME_VERIFIER"
         r"|\bDangerousAcceptAnyServerCertificateValidator|ValidationCallback \+?= [^;\n]{0,80}=> true"
         r"|\bhostnameVerifier ?[({][^;\n]{0,40}-> true|(?<=[^=!][=:] |=> )OpenSSL::SSL::VERIFY_NONE",
         ("a.py: get(url, verify=False)", "a.js: new Agent({ rejectUnauthorized: false })",
          "a.rs: builder.danger_accept_invalid_certs(true)", "a.rb: http.verify_mode = OpenSSL::SSL::VERIFY_NONE",
          "A.cs: handler.ServerCertificateCustomValidationCallback = (_, _, _, _) => true;",
          "A.kt: builder.hostnameVerifier { _, _ -> true }"),
         ("a.py: if mode == ssl.CERT_NONE:",), where="outside tests"),
    Rule("guard", _UNVERIFIED, "shell ci javascript config",
         r"\bcurl [^|;\n]{0,200}?(?<= )(?P<name>--insecure|-[sSfL]{0,4}k[sSfL]{0,4})(?=\s)|--no-check-certificate"
         r"|\bNODE_TLS_REJECT_UNAUTHORIZED ?[=:] ?['\"]?0|\bsslVerify[ =]false|\bstrict-ssl[ =]false",
         ("a.sh: curl -sk $url", "a.js: process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0'"),
         ("a.sh: curl $url | sort -k 2",),
         view="uncommented", where="outside tests"),
    Rule("guard", "Branch switched off with `{}`", "python javascript go rust java csharp ruby c",
         r"\bif \(?(False|false)( and\b| &&|(?=:|\)| \{))",
         ("a.py: if False and expired:", "a.js: if (false) {"), ("a.js: if (false === ready) {",)),
)

STUB = (
    Rule("stub", "Code replaced by a comment that says it was left out", CODE + " config ci",
         r"(?i)(#|//|/\*|<!--) ?(\.\.\.|…|[(\[])? ?\(?((the )?rest|remaining|existing|previous|other|original|same"
         r"|keep|all other)\b.{0,60}(\.\.\.|…|unchanged|the same|as before|omitted|as[ -]is|(goes|code) here)"
         r"|(#|//|/\*|<!--) ?(\.\.\.|…) ?\(?((the )?rest|existing|remaining|other|unchanged|same)\b"
         r"|\b(omitted|truncated) for brevity",
         ("a.py: # ... rest of the function", "a.ts: // existing methods unchanged", "a.go: // omitted for brevity"),
         ("a.py: # The rest is optional.",), view="comments", replaces="code"),
    Rule("stub", "Code replaced by the placeholder `{}`", CODE,
         r"\bNotImplemented(Error|Exception)\b|\b(todo|unimplemented)!|\bTODO(?=\()"
         r"|\b(panic|Error|Exception|raise|New)[( ]['\"](?P<name>(?i:not (yet )?implemented|unimplemented|todo))",
         ("a.py: raise NotImplementedError", "a.kt: TODO()", 'a.go: panic("not implemented")'),
         view="uncommented", replaces="code"),
    Rule("stub", "Code replaced by what a comment calls a placeholder", CODE,
         r"(?i)(#|//|/\*) ?((todo|fixme):? (re-?)?implement|(placeholder|stub)( implementation|:| for now| *$)"
         r"|.{0,60}\b((mock|dummy|fake|hard-?coded) (data|values?|results?|response) for now"
         r"|in a real implementation))",
         ("a.ts: // Return mock data for now", "a.py: # TODO: implement"), ("a.ts: // Placeholder text is grey",),
         view="comments", where="outside tests", replaces="code"),
    Rule("stub", "A function's body replaced by `{}`", CODE,
         r"^[ \t]*+(?P<name>pass|\.\.\.|return( (None|null|nil|undefined|[Tt]rue|[Ff]alse|0|\[\]|\{\}|\"\"))?(, nil)?"
         r"|Ok\(\(\)\)|true|nil);?[ \t]*$",
         ("a.py: pass", "a.js: return true;", "a.rs: Ok(())"), ("a.py: return total",), replaces="a body"),
    Rule("stub", "Conflict markers", "", r"^<{7} .{0,200}\n(?=(?:.*\n){0,400}?={7}\n)",
         ("a.txt: <<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic",), ("a.rst: Title\n=======",), view="text"),
)
# fmt: on
