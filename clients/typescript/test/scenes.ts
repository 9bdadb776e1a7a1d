// This client's part in tests/clients/test_scene_files_everywhere.py, which says what it does.

import { connect } from "pullback";

const [address = "", ...paths] = process.argv.slice(2);
const client = await connect(address);

async function evaluate(path: string): Promise<Record<string, number>> {
  const file = await client.readScene(path);
  const result = await client.evaluate(file.scene, file.evaluate).catch((error: unknown) => {
    throw file.locate(error);
  });
  const answer: Record<string, number> = { loss: result.loss ?? 0 };
  for (const [name, { data }] of Object.entries(result.outputs)) {
    for (const value of data) answer[name] = (answer[name] ?? 0) + Number(value);
  }
  return answer;
}

for (const path of paths)
  console.log(JSON.stringify(await evaluate(path).catch((error: unknown) => String(error))));
await client.close();
